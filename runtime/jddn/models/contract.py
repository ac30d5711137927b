"""What a JDDN ONNX file promises to the program that runs it (docs/embedding.md)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from jddn.arrays import MAX_PIXELS
from jddn.errors import JddnError

FORMAT_VERSION = 2
"""The newest that we read. Format 2 adds the time axis, so still models are written as 1."""
OPSET = 18
PRECISIONS = ("fp32", "fp16", "int8")

IMAGE = "image"
PREVIOUS = "previous"
NEXT = "next"
CLEAN = "clean"
RAIN = "rain"
MIST = "mist"
LIGHT = "light"

_TIME_AXIS = ("neighbours", "flow_pixels")


@dataclass(frozen=True)
class ModelInfo:
    """The metadata of an ONNX file."""

    architecture: str
    precision: str
    tile_margin: int
    """Pixels of context that a tile needs on each side."""
    tile_alignment: int
    """Tiles start at multiples of this."""
    overview_size: int
    """The whole-picture part sees the picture sampled bilinearly to this many pixels a side."""
    whole_picture: tuple[str, ...]
    """The tensors that the whole-picture part hands to the local part."""
    layers: tuple[str, ...]
    """Those of `rain`, `mist` and `light` that the graph has."""
    fixed_size: tuple[int, ...] = ()
    """Height and width, if the file takes one size only."""
    neighbours: tuple[str, ...] = ()
    """A temporal model's inputs beside `image`. All of its tensors are luma."""
    flow_pixels: int = 0
    """Its neighbours are aligned by optical flow on at most this many pixels."""

    @property
    def follows_from_layers(self) -> bool:
        """Whether `clean` is (`image` − `rain` − `light`) / (1 − `mist`) + `light`, clamped."""
        return self.architecture == "jddn-fast" and RAIN in self.layers

    def to_metadata(self) -> dict[str, str]:
        fields = {"format_version": 2 if self.neighbours else 1, **vars(self)}
        return {
            f"jddn.{key}": ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
            for key, value in fields.items()
            if self.neighbours or key not in _TIME_AXIS
        }

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> Self:
        def items(key: str) -> tuple[str, ...]:
            return tuple(filter(None, metadata[f"jddn.{key}"].split(",")))

        try:
            version = int(metadata["jddn.format_version"])
            if version <= FORMAT_VERSION:
                info = cls(
                    architecture=metadata["jddn.architecture"],
                    precision=metadata["jddn.precision"],
                    tile_margin=int(metadata["jddn.tile_margin"]),
                    tile_alignment=int(metadata["jddn.tile_alignment"]),
                    overview_size=int(metadata["jddn.overview_size"]),
                    whole_picture=items("whole_picture"),
                    layers=items("layers"),
                    fixed_size=tuple(map(int, items("fixed_size"))),
                    neighbours=items("neighbours") if version == 2 else (),
                    flow_pixels=int(metadata["jddn.flow_pixels"]) if version == 2 else 0,
                )
        except (KeyError, ValueError) as error:
            raise JddnError(
                "expected an ONNX file written by jddn-export, but this one lacks JDDN's metadata"
            ) from error
        if version > FORMAT_VERSION:
            raise JddnError(f"ONNX format version {version} needs a newer release of jddn")
        info._check()
        return info

    def _check(self) -> None:
        """These numbers size our buffers and loops, so a damaged file must not set them freely."""
        height, width = (*self.fixed_size, 1, 1)[:2]
        sound = {
            "precision": self.precision in PRECISIONS,
            "tile_margin": 0 <= self.tile_margin <= 1024,
            "tile_alignment": 1 <= self.tile_alignment <= 256,
            "overview_size": 1 <= self.overview_size <= 1024,
            "whole_picture": set(self.whole_picture) <= {MIST, LIGHT},
            "layers": set(self.layers) <= {RAIN, MIST, LIGHT},
            "fixed_size": len(self.fixed_size) in (0, 2)
            and min(height, width) > 0
            and height * width <= MAX_PIXELS,
            "neighbours": self.neighbours in ((), (PREVIOUS, NEXT)),
            "flow_pixels": self.flow_pixels >= 1024 or not self.neighbours,
        }
        for key in (key for key, holds in sound.items() if not holds):
            raise JddnError(f"the file's jddn.{key} is not valid: {getattr(self, key)!r:.40}")

"""What a JDDN ONNX file promises to the program that runs it (docs/embedding.md)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from jddn.errors import JddnError

FORMAT_VERSION = 1
OPSET = 18

IMAGE = "image"
CLEAN = "clean"
RAIN = "rain"
MIST = "mist"
LIGHT = "light"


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

    def to_metadata(self) -> dict[str, str]:
        fields = {"format_version": FORMAT_VERSION, **vars(self)}
        return {
            f"jddn.{key}": ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
            for key, value in fields.items()
        }

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> Self:
        def items(key: str) -> tuple[str, ...]:
            return tuple(filter(None, metadata[f"jddn.{key}"].split(",")))

        try:
            version = int(metadata["jddn.format_version"])
            if version <= FORMAT_VERSION:
                return cls(
                    architecture=metadata["jddn.architecture"],
                    precision=metadata["jddn.precision"],
                    tile_margin=int(metadata["jddn.tile_margin"]),
                    tile_alignment=int(metadata["jddn.tile_alignment"]),
                    overview_size=int(metadata["jddn.overview_size"]),
                    whole_picture=items("whole_picture"),
                    layers=items("layers"),
                    fixed_size=tuple(map(int, items("fixed_size"))),
                )
        except (KeyError, ValueError) as error:
            raise JddnError(
                "expected an ONNX file written by jddn-export, but this one lacks JDDN's metadata"
            ) from error
        raise JddnError(f"ONNX format version {version} needs a newer release of jddn")

"""The API: arrays in, arrays out."""

import functools
import hashlib
import logging
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, Unpack, cast

import cv2
import numpy as np
from PIL.Image import Image

from jddn import images
from jddn.arrays import Array, Tensors, as_map, blend, from_planes, side_by_side
from jddn.errors import JddnError
from jddn.inference import providers
from jddn.inference.engine import Engine
from jddn.inference.steadying import Steadier
from jddn.inference.tiles import sample_overview
from jddn.layers import Amounts, Layers
from jddn.models import catalog
from jddn.models.contract import CLEAN, LIGHT, MIST, RAIN

log = logging.getLogger("jddn")

type Picture = Array | Image


class Cleaning(TypedDict, total=False):
    """The keywords that every way of cleaning takes."""

    keep_mist: bool
    """Remove the streaks only."""
    strength: float
    """A linear blend from the input (0) to the result (1, the default)."""
    amounts: Amounts | None
    """Is told how much rain and mist were found."""


@dataclass(frozen=True)
class _Request:
    keep_mist: bool = False
    strength: float = 1.0
    amounts: Amounts | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= 1:
            raise JddnError(f"strength must be from 0 to 1, not {self.strength}")


class Derainer:
    """A loaded model, safe to share between threads.

    Pictures are Pillow images, or RGB, RGBA or grey arrays of uint8, uint16, or floats in [0, 1].
    Results are of the same kind. Whatever cannot be used raises `JddnError`.

    Args:
        model: a shipped model's name, or the path of a file from jddn-export or jddn-calibrate.
        provider: "auto", "cuda" or "cpu".
        precision: "auto", "fp32", "fp16" or "int8". It chooses among a shipped model's files.
        device: which CUDA device.
        fallback: whether "cuda" carries on on the CPU, with a warning, when CUDA does not work.
        threads: CPU threads for one picture; 0 is all cores.
    """

    def __init__(
        self,
        model: catalog.ModelSpec = "default",
        provider: str = "auto",
        precision: str = "auto",
        *,
        device: int = 0,
        fallback: bool = True,
        threads: int = 0,
    ) -> None:
        _check_choice("provider", provider, providers.PROVIDERS)
        _check_choice("precision", precision, ("auto", *catalog.PRECISIONS))
        self._open_session = providers.choose(provider, device, fallback, threads)
        self._threads = threads
        on_cuda = self._open_session.func is providers.cuda_session
        usual = deep = precision
        if precision == "auto":
            usual, deep = "fp16" if on_cuda else "int8", "fp32"
        self._deep_path = catalog.find_onnx(model, deep)
        self._usual_path = catalog.find_onnx(model, usual)
        self._engines: dict[Path, Engine] = {}
        self._lock = threading.Lock()
        engine = self._engine(self._usual_path)
        self.provider = "cuda" if engine.on_cuda else "cpu"
        """The provider that the session really got."""
        self.precision = engine.info.precision
        if precision not in ("auto", self.precision):
            log.warning("%s is %s, and runs as it is", model, self.precision)

    def __call__[P: Picture](self, image: P, **options: Unpack[Cleaning]) -> P:
        """The picture without rain and mist."""
        return next(self._results([image], _Request(**options), False)).clean

    def compare[P: Picture](self, image: P, **options: Unpack[Cleaning]) -> P:
        """Before and after side by side, at twice the width."""
        after = self(image, **options)
        if isinstance(after, np.ndarray):
            return cast(P, side_by_side(np.asarray(image), after))
        return cast(P, images.pillow_side_by_side(cast(Image, image), after))

    def layers[P: Picture](self, image: P, **options: Unpack[Cleaning]) -> Layers[P]:
        """The clean picture, with the rain, mist and light that were found."""
        return next(self._results([image], _Request(**options), True))

    def frames[P: Picture](self, frames: Iterable[P], **options: Unpack[Cleaning]) -> Iterator[P]:
        """Clean a video's frames: one result for each, in order, at most one frame late."""
        return (layers.clean for layers in self._results(frames, _Request(**options), False))

    def frame_layers[P: Picture](
        self, frames: Iterable[P], **options: Unpack[Cleaning]
    ) -> Iterator[Layers[P]]:
        """As `frames`, giving `layers`."""
        return self._results(frames, _Request(**options), True)

    def _results[P: Picture](
        self, pictures: Iterable[P], request: _Request, with_layers: bool
    ) -> Iterator[Layers[P]]:
        steady = Steadier()
        for given in map(images.take, pictures):
            image = given.rgb
            engine, survey = self._survey(image, steady)
            local = [n for n in (RAIN, MIST) if n in engine.info.layers and n not in survey]
            found = engine.restore(image, survey, request.keep_mist, local if with_layers else ())
            if request.amounts is not None:
                request.amounts.add(*_measure(image, found[CLEAN], survey, request.keep_mist))
            clean = given.like_input(blend(image, found[CLEAN], request.strength))
            if with_layers and MIST in survey:
                stretched = cv2.resize(survey[MIST][0, 0], image.shape[1::-1])
                found[MIST] = as_map(stretched[None], image.dtype)
            nothing = np.zeros(image.shape[:2] if with_layers else (1, 1), image.dtype)
            rain, mist = (given.as_layer(found.get(name, nothing)) for name in (RAIN, MIST))
            light = survey.get(LIGHT, np.zeros((1, 3, 1, 1), np.float32))
            yield Layers(clean, rain, mist, from_planes(light[0], image.dtype).ravel())

    @property
    def description(self) -> str:
        return f"{self.provider} ({self.precision})"

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes whenever the weights or the precision do."""
        files = (self._usual_path, self._deep_path)
        return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()

    def _survey(self, image: Array, steady: Steadier) -> tuple[Engine, Tensors]:
        engine = self._engine(self._deep_path if image.dtype == np.uint16 else self._usual_path)
        survey = engine.survey(image)
        return engine, steady(image, survey)

    def _engine(self, path: Path) -> Engine:
        with self._lock:
            if path not in self._engines:
                self._engines[path] = Engine(path, self._open_session, self._threads)
            return self._engines[path]


def _measure(image: Array, clean: Array, survey: Tensors, keep_mist: bool) -> tuple[float, float]:
    """The amounts of rain and mist, from a grid of samples."""
    before, after = (sample_overview(picture, 128)[0] for picture in (image, clean))
    mist = cv2.resize(survey[MIST][0, 0], (128, 128)) if MIST in survey else np.zeros(1)
    if LIGHT in survey and not keep_mist:
        after += (survey[LIGHT][0] - after) * mist
    return float((before - after).clip(0).mean()), float(mist.mean())


def _check_choice(what: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise JddnError(f"{what} must be one of {', '.join(choices)}, not {value!r}")


@functools.cache
def _default_derainer() -> Derainer:
    return Derainer()


def derain[P: Picture](image: P, **options: Unpack[Cleaning]) -> P:
    """Clean one picture with the default model, which stays loaded. See `Derainer`."""
    return _default_derainer()(image, **options)

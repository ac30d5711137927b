"""The API: arrays in, arrays out."""

import copy
import functools
import hashlib
import logging
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypedDict, Unpack, cast

import numpy as np
from PIL.Image import Image

from jddn import images
from jddn.arrays import Array, Tensors, as_map, luma_of, side_by_side
from jddn.errors import JddnError, check_choice
from jddn.inference import providers, temporal
from jddn.inference.engine import Engine
from jddn.inference.scattering import without_mist
from jddn.inference.steadying import Steadier
from jddn.layers import Amounts, Layers
from jddn.models import catalog
from jddn.models.contract import CLEAN, IMAGE, LIGHT, RAIN
from jddn.results import Result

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
    with_maps: bool = False
    keep_mist: bool = False
    strength: float = 1.0
    amounts: Amounts | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= 1:
            raise JddnError(f"strength must be from 0 to 1, not {self.strength}")

    def result(self, given: images.ArrayInput, found: Tensors, survey: Tensors) -> Result:
        result = Result(given, found, survey, self.strength)
        if self.amounts is not None:
            self.amounts.add(*result.amounts(self.keep_mist))
        return result


class _Files(NamedTuple):
    """One set of weights, at the precisions for ordinary and for 16-bit pictures."""

    usual: Path
    deep: Path

    def for_picture(self, rgb: Array) -> Path:
        return self.deep if rgb.dtype == np.uint16 else self.usual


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
        check_choice("provider", provider, providers.PROVIDERS)
        check_choice("precision", precision, ("auto", *catalog.PRECISIONS))
        self._provider = providers.choose(provider, device, fallback, threads)
        self.provider = self._provider.name
        """The provider that the session really got."""
        chosen = (self._provider.precision, "fp32") if precision == "auto" else (precision,) * 2

        def files(weights: catalog.ModelSpec) -> _Files:
            return _Files(*(catalog.find_onnx(weights, each) for each in chosen))

        self._engines: dict[Path, Engine] = {}
        self._lock = threading.Lock()
        self._still = files(model)
        name = catalog.video_weights(model)
        self._video: _Files | None = files(name) if name else None
        info = self._engine(self._still.usual).info
        if info.neighbours:  # these weights know neither mist nor single pictures
            self._still, self._video = files("default"), self._still
        self.precision = info.precision
        if precision not in ("auto", self.precision):
            log.warning("%s is %s, and runs as it is", model, self.precision)

    def __call__[P: Picture](self, image: P, **options: Unpack[Cleaning]) -> P:
        """The picture without rain and mist."""
        return cast(P, self._picture(image, _Request(**options)).clean())

    def compare[P: Picture](self, image: P, **options: Unpack[Cleaning]) -> P:
        """Before and after side by side, at twice the width."""
        after = self(image, **options)
        if isinstance(after, np.ndarray):
            return cast(P, side_by_side(np.asarray(image), after))
        return cast(P, images.pillow_side_by_side(cast(Image, image), after))

    def layers[P: Picture](self, image: P, **options: Unpack[Cleaning]) -> Layers[P]:
        """The clean picture, with the rain, mist and light that were found."""
        return self._picture(image, _Request(True, **options)).layers()

    def frames[P: Picture](self, frames: Iterable[P], **options: Unpack[Cleaning]) -> Iterator[P]:
        """Clean a video's frames: one result for each, in order, at most one frame late."""
        return (result.clean() for result in self._footage(frames, _Request(**options)))

    def frame_layers[P: Picture](
        self, frames: Iterable[P], **options: Unpack[Cleaning]
    ) -> Iterator[Layers[P]]:
        """As `frames`, giving `layers`."""
        return (result.layers() for result in self._footage(frames, _Request(True, **options)))

    @property
    def description(self) -> str:
        return f"{self.provider} ({self.precision})"

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes whenever the weights or the precision do."""
        files = (*self._still, *(self._video or ()))
        return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()

    def _picture(self, image: Picture, request: _Request, steady: Steadier | None = None) -> Result:
        given = images.take(image)
        engine, visible = self._engine(self._still.for_picture(given.rgb)), given.for_survey()
        survey = steady(visible, engine.survey) if steady else engine.survey(visible)
        maps = [name for name in engine.info.layers if name != LIGHT and name not in survey]
        found = engine.restore(
            {IMAGE: given.rgb}, survey, request.keep_mist, maps if request.with_maps else ()
        )
        return request.result(given, found, survey)

    def _footage(self, frames: Iterable[Picture], request: _Request) -> Iterator[Result]:
        if self._video is None:
            steady = Steadier()
            yield from (self._picture(frame, request, steady) for frame in frames)
            return
        video, clip = self._video, temporal.Clip()

        def prepared(picture: Picture) -> tuple[images.ArrayInput, temporal.Frame]:
            given = images.take(copy.copy(picture))  # the caller may refill its buffer
            info = self._engine(video.for_picture(given.rgb)).info
            return given, temporal.Frame.of(given.rgb, info.flow_pixels)

        for (given, frame), following in _with_next(map(prepared, frames)):
            engines = (self._engine(files.for_picture(given.rgb)) for files in (video, self._still))
            streakless, survey = clip.clean(frame, following[1] if following else None, *engines)
            clean = streakless if request.keep_mist else without_mist(streakless, survey)
            found = {CLEAN: clean.astype(given.rgb.dtype)}
            if request.with_maps:
                rain = (frame.luma - luma_of(streakless))[None]
                found[RAIN] = as_map(rain, given.rgb.dtype)
            yield request.result(given, found, survey)

    def _engine(self, path: Path) -> Engine:
        with self._lock:
            if path not in self._engines:
                self._engines[path] = Engine(path, self._provider)
            return self._engines[path]


def _with_next[T](items: Iterator[T]) -> Iterator[tuple[T, T | None]]:
    """If the source breaks off, its last good item still comes before the error."""
    current = next(items, None)
    while current is not None:
        try:
            following = next(items, None)
        except Exception:
            yield current, None
            raise
        yield current, following
        current = following


@functools.cache
def _default_derainer() -> Derainer:
    return Derainer()


def derain[P: Picture](image: P, **options: Unpack[Cleaning]) -> P:
    """Clean one picture with the default model, which stays loaded. See `Derainer`."""
    return _default_derainer()(image, **options)

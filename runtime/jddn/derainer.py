"""The API: arrays in, arrays out."""

import functools
import hashlib
import logging
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from jddn.arrays import Array, check_image, from_planes
from jddn.errors import JddnError
from jddn.inference import providers
from jddn.inference.engine import Engine, Tensors, as_map
from jddn.inference.steadying import Steadier
from jddn.layers import Layers
from jddn.models import catalog
from jddn.models.contract import CLEAN, LIGHT, MIST, RAIN

log = logging.getLogger("jddn")


class Derainer:
    """A loaded model, safe to share between threads.

    Pictures are H×W×3 RGB arrays of uint8, uint16, or floats in [0, 1]. Results have the same
    shape and type. Whatever cannot be used raises `JddnError`.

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

    def __call__(self, image: Array, *, keep_mist: bool = False) -> Array:
        """The picture without rain and, unless `keep_mist`, without mist."""
        return self._clean(image, keep_mist)

    def compare(self, image: Array, *, keep_mist: bool = False) -> Array:
        """Before and after side by side: H×2W×3."""
        return np.hstack([image, self(image, keep_mist=keep_mist)])

    def frames(self, frames: Iterable[Array], *, keep_mist: bool = False) -> Iterator[Array]:
        """Clean a video's frames in order, with the mist estimate steadied between cuts."""
        steady = Steadier()
        return (self._clean(frame, keep_mist, steady) for frame in frames)

    def layers(self, image: Array, *, keep_mist: bool = False) -> Layers:
        """The clean picture, with the rain, mist and light that were found."""
        return self._layers(image, keep_mist)

    def frame_layers(self, frames: Iterable[Array], *, keep_mist: bool = False) -> Iterator[Layers]:
        """As `frames`, giving `layers`."""
        steady = Steadier()
        return (self._layers(frame, keep_mist, steady) for frame in frames)

    def _layers(self, image: Array, keep_mist: bool, steady: Steadier | None = None) -> Layers:
        engine, survey = self._survey(image, steady)
        local = [name for name in (RAIN, MIST) if name in engine.info.layers and name not in survey]
        found = engine.restore(image, survey, keep_mist, local)
        if MIST in survey:
            stretched = cv2.resize(survey[MIST][0, 0], image.shape[1::-1])
            found[MIST] = as_map(stretched[None], image.dtype)
        rain, mist = (found.get(n, np.zeros(image.shape[:2], image.dtype)) for n in (RAIN, MIST))
        light = survey.get(LIGHT, np.zeros((1, 3, 1, 1), np.float32))
        return Layers(found[CLEAN], rain, mist, from_planes(light[0], image.dtype).ravel())

    def _clean(self, image: Array, keep_mist: bool, steady: Steadier | None = None) -> Array:
        engine, survey = self._survey(image, steady)
        return engine.restore(image, survey, keep_mist)[CLEAN]

    @property
    def description(self) -> str:
        return f"{self.provider} ({self.precision})"

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes whenever the weights or the precision do."""
        files = (self._usual_path, self._deep_path)
        return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()

    def _survey(self, image: Array, steady: Steadier | None) -> tuple[Engine, Tensors]:
        check_image(image)
        engine = self._engine(self._deep_path if image.dtype == np.uint16 else self._usual_path)
        survey = engine.survey(image)
        return engine, steady(image, survey) if steady else survey

    def _engine(self, path: Path) -> Engine:
        with self._lock:
            if path not in self._engines:
                self._engines[path] = Engine(path, self._open_session, self._threads)
            return self._engines[path]


def _check_choice(what: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise JddnError(f"{what} must be one of {', '.join(choices)}, not {value!r}")


@functools.cache
def _default_derainer() -> Derainer:
    return Derainer()


def derain(image: Array, *, keep_mist: bool = False) -> Array:
    """Clean one picture with the default model, which stays loaded. See `Derainer`."""
    return _default_derainer()(image, keep_mist=keep_mist)

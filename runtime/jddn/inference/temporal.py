"""Cleaning a frame with its neighbours: the previous result and the next frame."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from jddn.arrays import Array, Tensors, depth_of, luma_of, white_of
from jddn.inference import motion
from jddn.inference.engine import Engine
from jddn.inference.steadying import Steadier
from jddn.models.contract import CLEAN, IMAGE, LIGHT, MIST, NEXT, PREVIOUS

_SURVEY_EVERY = 8
_FAINTEST_MIST = 0.5 / 255


@dataclass(frozen=True)
class Frame:
    rgb: Array
    """Of a type that OpenCV computes in."""
    luma: Array
    view: motion.View

    @classmethod
    def of(cls, rgb: Array, flow_pixels: int) -> Frame:
        rgb = np.ascontiguousarray(rgb, np.float32 if rgb.dtype.kind == "f" else None)
        luma = luma_of(rgb)
        return cls(rgb, luma, motion.View.of(luma, flow_pixels))

    def step_to(self, following: Frame | None) -> motion.Step:
        if following is None or following.rgb.shape != self.rgb.shape:
            return motion.NO_STEP
        return motion.step_between(self.view, following.view)


@dataclass(frozen=True)
class _Past:
    frame: Frame
    streakless: Array
    luma: Array
    """Of `streakless`, before rounding."""


class Clip:
    """The state of one video. The network finds streaks, and the still model finds mist."""

    def __init__(self) -> None:
        self._steady = Steadier(_SURVEY_EVERY)
        self._earlier = self._before = motion.NO_STEP
        self._past: _Past | None = None

    def clean(
        self, frame: Frame, following: Frame | None, temporal: Engine, still: Engine
    ) -> tuple[Array, Tensors]:
        """The frame without streaks, and its steadied mist and light."""
        before, after, past = self._before, frame.step_to(following), self._past
        back, forth = motion.neighbour_flows(before, after)
        survey = self._steady(frame.rgb, still.survey, back)
        luma = None
        if past and motion.is_frozen(self._earlier, before, after):
            streakless = _repeated(frame.rgb, past)
        elif back is None and forth is None:
            streakless = still.restore({IMAGE: frame.rgb}, survey, keep_mist=True)[CLEAN]
        else:
            neighbours = [
                motion.warped(neighbour.luma, flow)
                for neighbour, flow in ((past, back), (following, forth))
                if neighbour and flow is not None
            ]
            # One neighbour stands in for a missing one.
            planes = {IMAGE: frame.luma, PREVIOUS: neighbours[0], NEXT: neighbours[-1]}
            luma = temporal.restore({n: p[..., None] for n, p in planes.items()}, {})[CLEAN][..., 0]
            white = white_of(frame.rgb.dtype)
            rain = cv2.addWeighted(frame.luma, white, luma, -white, 0)
            streakless = _by_channel(frame.rgb, lambda plane, _: _minus(plane, rain))
        self._earlier, self._before = before, after
        self._past = _Past(frame, streakless, luma_of(streakless) if luma is None else luma)
        return streakless, survey


def _repeated(rgb: Array, past: _Past) -> Array:
    """A frozen picture loses the same rain again, but only where it has not changed since."""
    guess = _minus(rgb, cv2.subtract(past.frame.rgb, past.streakless, dtype=cv2.CV_32F))
    return np.asarray(np.clip(past.streakless, cv2.min(rgb, guess), cv2.max(rgb, guess)), rgb.dtype)


def without_mist(streakless: Array, survey: Tensors) -> Array:
    """The scattering model's inverse, as the still model's graph has it."""
    if MIST not in survey or LIGHT not in survey or survey[MIST].max() < _FAINTEST_MIST:
        return streakless
    gain = 1 / cv2.resize(1 - survey[MIST][0, 0], streakless.shape[1::-1])
    light = survey[LIGHT].ravel() * white_of(streakless.dtype)
    excess = gain - 1

    def clear(plane: Array, channel: int) -> Array:
        lifted = cv2.multiply(plane, gain, dtype=cv2.CV_32F)
        return cv2.addWeighted(lifted, 1, excess, -light[channel], 0, dtype=depth_of(plane.dtype))

    return _by_channel(streakless, clear)


def _minus(picture: Array, floats: Array) -> Array:
    return cv2.subtract(picture, floats, dtype=depth_of(picture.dtype))


def _by_channel(rgb: Array, change: Callable[[Array, int], Array]) -> Array:
    """Whole numbers saturate by themselves."""
    changed = cv2.merge([change(plane, channel) for channel, plane in enumerate(cv2.split(rgb))])
    return changed.clip(0, 1) if rgb.dtype.kind == "f" else changed

"""Cleaning a frame with its neighbours: the previous result and the next frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from jddn.arrays import Array, Tensors, depth_of, luma_of
from jddn.inference import motion
from jddn.inference.engine import Engine
from jddn.inference.scattering import without_drops
from jddn.inference.steadying import Steadier
from jddn.models.contract import CLEAN, IMAGE, NEXT, PREVIOUS

_SURVEY_EVERY = 8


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
        elif past is None or back is None:  # a shot's first frame
            streakless = still.restore({IMAGE: frame.rgb}, survey, keep_mist=True)[CLEAN]
        else:
            previous = motion.warped(past.luma, back)
            planes = {IMAGE: frame.luma, PREVIOUS: previous, NEXT: previous}
            if following and forth is not None:
                planes[NEXT] = motion.warped(following.luma, forth)
            luma = temporal.restore({n: p[..., None] for n, p in planes.items()}, {})[CLEAN][..., 0]
            streakless = without_drops(frame.rgb, frame.luma, luma)
        self._earlier, self._before = before, after
        self._past = _Past(frame, streakless, luma_of(streakless) if luma is None else luma)
        return streakless, survey


def _repeated(rgb: Array, past: _Past) -> Array:
    """A frozen picture loses the same rain again, but only where it has not changed since."""
    rain = cv2.subtract(past.frame.rgb, past.streakless, dtype=cv2.CV_32F)
    guess = cv2.subtract(rgb, rain, dtype=depth_of(rgb.dtype))
    return np.asarray(np.clip(past.streakless, cv2.min(rgb, guess), cv2.max(rgb, guess)), rgb.dtype)

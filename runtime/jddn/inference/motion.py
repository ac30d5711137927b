"""Optical flow between frames, and which neighbours are worth having. Training uses it too."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from jddn.arrays import Array, to_bytes

_SMALLEST_SIDE = 32
"""DIS needs room for its patches."""
_BLOCK = 16
_VISIBLE_CHANGE = 9
"""In 8-bit levels: more than an encoder changes a repeated frame."""
_REPEAT_SHARE = 0.005
_REFINED_SHARE = 0.03
_WIDESPREAD_SHARE = 0.1
_CUT_LIKENESS = 0.5
_STILL_FLOW, _FLOW_NOISE = 0.1, 0.35


@dataclass(frozen=True)
class View:
    """A frame's luma in 8 bits."""

    full: Array
    reduced: Array
    """For flow, which streaks would mislead: without thin bright lines, at half size or less."""

    @classmethod
    def of(cls, luma: Array, most_pixels: int) -> Self:
        full = to_bytes(luma)
        factor = max(2, math.ceil(math.sqrt(luma.size / most_pixels)))
        size = [max(_SMALLEST_SIDE, side // factor) for side in luma.shape]
        opened = cv2.morphologyEx(full, cv2.MORPH_OPEN, np.ones((1, 3), np.uint8))
        whole_cells = opened[: size[0] * factor, : size[1] * factor]  # OpenCV's fast path
        return cls(full, cv2.resize(whole_cells, size[::-1], interpolation=cv2.INTER_AREA))


@dataclass(frozen=True)
class Step:
    """From one frame to the next. Flows are at the reduced size, in that size's pixels."""

    changed: float
    """The share of the picture's blocks that changed."""
    forward: Array | None = None
    """Where each pixel of the earlier frame is in the later. None across a cut."""

    @property
    def backward(self) -> Array | None:
        """The inverse of `forward`, which is nearly as good as a second flow, and free."""
        return None if self.forward is None else -_sampled(self.forward, -self.forward)


NO_STEP = Step(changed=1.0)
"""Before a clip's first frame and after its last."""


def neighbour_flows(before: Step, after: Step) -> tuple[Array | None, Array | None]:
    """From a frame to the previous and the next, or None for one that tells nothing.

    In doubled footage a repeat has the same rain. After a local change, such as a clock's tick,
    it rather shows that the change is there to stay.
    """
    doubled = before.changed > max(_WIDESPREAD_SHARE, after.changed / _WIDESPREAD_SHARE)
    if before.forward is None:
        doubled = after.changed <= _REFINED_SHARE
    return before.backward, None if doubled else after.forward


def is_frozen(earlier: Step, before: Step, after: Step) -> bool:
    """Whether a frame repeats the last, and the next has nothing new to show either.

    Right after a widespread change, an encoder is still refining the picture.
    """
    most = max(_REPEAT_SHARE, _REFINED_SHARE * earlier.changed)
    return before.changed <= most and (after.changed <= most or after.forward is None)


def changed_share(earlier: View, later: View) -> float:
    visible = (cv2.absdiff(earlier.full, later.full) > _VISIBLE_CHANGE).view(np.uint8)
    blocks = cv2.dilate(visible, np.ones((_BLOCK, _BLOCK), np.uint8))
    return cv2.countNonZero(blocks) / blocks.size


def is_repeat(changed: float) -> bool:
    return changed <= _REPEAT_SHARE


def step_between(earlier: View, later: View) -> Step:
    changed = changed_share(earlier, later)
    if is_repeat(changed):
        return Step(changed, np.zeros((*earlier.reduced.shape, 2), np.float32))
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    search.setGradientDescentIterations(3)
    flow = search.calc(earlier.reduced, later.reduced, None)  # type: ignore[call-overload]
    if np.median(np.abs(flow[::8, ::8]).max(2)) < _STILL_FLOW:
        # On a fixed camera, warps by the flow's noise would blur the results that feed back.
        flow *= np.abs(flow) > _FLOW_NOISE
    return Step(changed, None if _is_cut(earlier.reduced, _sampled(later.reduced, flow)) else flow)


def _is_cut(frame: Array, aligned: Array) -> bool:
    """Whether alignment explains less than half of what there is to see."""
    views = [cv2.blur(view, (5, 5)) for view in (frame, aligned)]
    contrast = min(cv2.meanStdDev(view)[1].item() for view in views)
    return bool(
        cv2.norm(views[0], views[1], cv2.NORM_L1) / frame.size > 6 + _CUT_LIKENESS * contrast
    )


def enlarged(flow: Array, size: tuple[int, ...]) -> Array:
    """The flow for frames of this height and width."""
    return cv2.merge(_enlarged_planes(flow, size))


def warped(luma: Array, flow: Array) -> Array:
    """A neighbour, aligned with the frame that `flow` starts from."""
    return _sampled(luma, *_enlarged_planes(flow, luma.shape))


def _enlarged_planes(flow: Array, size: tuple[int, ...]) -> list[Array]:
    """Across and down. Apart, they are quicker to enlarge."""
    return [
        cv2.resize(plane * np.float32(size[axis] / flow.shape[axis]), (size[1], size[0]))
        for axis, plane in zip((1, 0), cv2.split(flow), strict=True)
    ]


def _sampled(picture: Array, flow: Array, down: Array | None = None) -> Array:
    """`flow` has both directions, unless `down` is given."""
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(picture, flow, down, flags, borderMode=cv2.BORDER_REPLICATE)

"""Where a run stands in its budget, and what follows from that."""

import math
from dataclasses import dataclass
from itertools import accumulate

from jddn_training.recipe import Recipe

_WARM_UP_STEPS = 30
_DECAY_SHARE = 0.8


@dataclass
class Progress:
    """What a resumed run needs to know, beside weights and optimiser state."""

    steps: int = 0
    patches: int = 0
    seconds: float = 0
    phase: int = 0
    steps_in_phase: int = 0
    validations: int = 0
    best_score: float = -math.inf
    start_score: float | None = None
    """Of the weights that a fine-tuning run began with."""


class Schedule:
    def __init__(self, recipe: Recipe, pictures: int) -> None:
        self._budget, self._pictures = recipe.budget, pictures
        ends = list(accumulate(phase.share for phase in recipe.phases))
        self._edges = [0.0, *(end / ends[-1] for end in ends)]

    def spent(self, progress: Progress) -> float:
        """From 0 to 1. An epoch is one patch for each training picture."""
        if self._budget.minutes:
            return progress.seconds / (60 * self._budget.minutes)
        if self._budget.epochs:
            return progress.patches / (self._budget.epochs * self._pictures)
        return progress.steps / (self._budget.steps or 1)

    def expected_steps(self, progress: Progress, seconds_a_step: float) -> float:
        if self._budget.minutes:
            return (
                progress.steps
                + max(0, 60 * self._budget.minutes - progress.seconds) / seconds_a_step
            )
        return progress.steps / self.spent(progress)

    def left_of_phase(self, progress: Progress) -> float:
        start, end = self._edges[progress.phase : progress.phase + 2]
        return (end - self.spent(progress)) / (end - start)

    def rate_factor(self, progress: Progress) -> float:
        """A short warm-up, a plateau, then a straight line down to zero."""
        warm_up = (progress.steps_in_phase + 1) / _WARM_UP_STEPS
        return max(0, min(warm_up, 1, self.left_of_phase(progress) / _DECAY_SHARE))

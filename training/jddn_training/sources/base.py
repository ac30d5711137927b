"""What the loader and the trainer need from a source."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from jddn_training.recipe import Validation
from jddn_training.sources.cache import PictureCache
from jddn_training.synthesis.sampling import Random
from jddn_training.synthesis.scene import Scene


class Source(Protocol):
    files: Sequence[Path]
    """Every picture file that it reads. They are checked and cached before `split`."""
    backgrounds: Sequence[Path]
    """Those that show which scene an example is of."""
    examples: Sequence[Path]
    """One file for each training example, after `split`."""
    has_streaks: bool
    """Whether its scenes come with SMRNet's streak layers."""
    knows_mist: bool
    """Whether its scenes say what is mist."""

    def split(self, cache: PictureCache, aside: set[Path]) -> None:
        """Train on all but the backgrounds in `aside`."""

    def draw(self, rng: Random, side: int, wide: bool) -> Scene:
        """For a patch of `side` pixels, or, if `wide`, for a look at the whole picture."""

    def validation_scenes(self, plan: Validation) -> list[Scene]: ...

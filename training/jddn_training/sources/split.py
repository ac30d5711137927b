"""Keeping whole scenes aside for validation."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from jddn.arrays import Array

KEEP_ASIDE_EVERY = 10
_SAME_SCENE = 3
"""RMS levels between two thumbnails: a copy, a twin or the next frame of a clip."""


def kept_aside(paths: Sequence[Path], thumbnails: Mapping[Path, Array]) -> set[Path]:
    """Every tenth scene. Of a single scene, such as a fixed camera's, the last tenth by name."""
    scenes = _scene_numbers(np.array([thumbnails[path].ravel() for path in paths], np.float32))
    if max(scenes):
        return {path for path, n in zip(paths, scenes, strict=True) if n % KEEP_ASIDE_EVERY == 0}
    return set(sorted(paths)[-max(1, len(paths) // KEEP_ASIDE_EVERY) :])


def _scene_numbers(thumbnails: Array) -> list[int]:
    """A scene is a chain of pictures that look alike. They are numbered as they first appear."""
    labels, squares = np.arange(len(thumbnails)), np.square(thumbnails).sum(1)
    for index in range(1, len(thumbnails)):
        products = thumbnails[:index] @ thumbnails[index]
        errors = (squares[:index] + squares[index] - 2 * products) / thumbnails.shape[1]
        if len(alike := labels[:index][errors < _SAME_SCENE**2]):
            labels[np.isin(labels, [*alike, index])] = alike.min()
    return list(np.unique(labels, return_inverse=True)[1])

"""A rainy picture together with all that is known about it."""

from dataclasses import dataclass

from jddn.arrays import Array


@dataclass(frozen=True)
class Scene:
    """Pictures are H×W×3 uint8. What is not known is None."""

    rainy: Array
    clean: Array
    streakless: Array | None = None
    """The picture without streaks but with its mist. It is `clean` itself in clear air."""
    layers: Array | None = None
    """Small, middle and large streaks, as the three channels."""
    transmission: Array | None = None
    """H×W uint8."""
    light: Array | None = None
    """The atmospheric light: three floats in [0, 1]."""

"""What the network found in a picture."""

from dataclasses import dataclass

from jddn.arrays import Array


@dataclass(frozen=True)
class Layers:
    """All have the input's type and scale. A layer that a model lacks is zero."""

    clean: Array
    """H×W×3."""
    rain: Array
    """H×W: how much the streaks brightened each pixel."""
    mist: Array
    """H×W: the mist's opacity, from black (clear) to white (opaque)."""
    light: Array
    """Three values: the colour of the atmospheric light."""

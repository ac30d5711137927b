"""What the network found in a picture."""

from dataclasses import dataclass

from jddn.arrays import Array


@dataclass(frozen=True)
class Layers[Picture = Array]:
    """All have the input's type and scale. A layer that a model lacks is zero."""

    clean: Picture
    """As the input."""
    rain: Picture
    """H×W: how much the streaks brightened each pixel."""
    mist: Picture
    """H×W: the mist's opacity, from black (clear) to white (opaque)."""
    light: Array
    """Three values: the colour of the atmospheric light."""


@dataclass
class Amounts:
    """Means over the pictures of every call that was given this. Both run from 0 to 1."""

    rain: float = 0.0
    """How much the streaks brightened the average pixel."""
    mist: float = 0.0
    """The mist's opacity."""
    pictures: int = 0

    def add(self, rain: float, mist: float) -> None:
        self.pictures += 1
        self.rain += (rain - self.rain) / self.pictures
        self.mist += (mist - self.mist) / self.pictures

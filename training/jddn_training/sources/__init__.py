"""Where training scenes come from."""

from jddn_training.sources.base import Source
from jddn_training.sources.data import TrainingData

__all__ = ["Source", "TrainingData"]

"""A teacher's results as a student's targets."""

from pathlib import Path
from typing import Any

import torch

from jddn.errors import JddnError
from jddn.models.contract import CLEAN
from jddn_training import checkpoint
from jddn_training.batch import Batch, as_floats
from jddn_training.distributed import World
from jddn_training.networks import Network
from jddn_training.networks.jddn_fast import JddnFast
from jddn_training.objectives.losses import is_dry

_MIST_SETTINGS = {"mist", "fine_mist", "mist_width", "mist_caution", "memory_width"}
_SHARE = 0.5
"""Of the teacher in a target, where there is rain and the truth is known."""


def mist_settings(teacher: Path) -> dict[str, Any]:
    """A student takes over the mist part, whose cost does not grow with the picture."""
    network = checkpoint.load_network(teacher)
    if not isinstance(network, JddnFast):
        return {"mist": False}
    return network.settings.model_dump(include=_MIST_SETTINGS)


class Teacher:
    def __init__(self, path: Path, student: Network) -> None:
        self._network = checkpoint.load_network(path)
        if self._network.neighbours or not isinstance(student, JddnFast):
            raise JddnError("a teacher must be a still model, and its student a jddn-fast")
        if student.whole_part and self._network.whole_part:
            student.whole_part.load_state_dict(self._network.whole_part.state_dict())

    @torch.no_grad()
    def relabel(self, batch: Batch, world: World) -> Batch:
        """Dry patches keep their own target, so a teacher's harm is not handed down."""
        floats = as_floats(batch)
        rainy, truth, labelled = floats["rainy"], floats["streakless"], floats["labelled"]
        network = self._network.to(world.device)
        with world.autocast():
            taught = (
                rainy - network.rain(rainy)
                if isinstance(network, JddnFast)
                else network(rainy)[CLEAN]
            )
        share = torch.where(labelled > 0, _SHARE * ~is_dry(rainy, truth), 1).view(-1, 1, 1, 1)
        target = truth.lerp(taught.float().clamp(0, 1), share)
        return {**batch, "streakless": (255 * target).round().byte().permute(0, 2, 3, 1)}

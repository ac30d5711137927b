"""What each architecture is trained to minimise."""

from collections.abc import Callable
from typing import Any

from jddn_training.networks import Network
from jddn_training.objectives.base import Objective
from jddn_training.objectives.jddn import JddnObjective
from jddn_training.objectives.jddn_fast import JddnFastObjective
from jddn_training.objectives.smrnet import SmrNetObjective
from jddn_training.objectives.temporal import TemporalObjective
from jddn_training.recipe import Part

__all__ = ["Objective", "objective_for"]

_BY_ARCHITECTURE: dict[str, Callable[[Any, Part, float], Objective]] = {
    "jddn": JddnObjective,
    "jddn-fast": JddnFastObjective,
    "jddn-temporal": TemporalObjective,
    "smrnet": SmrNetObjective,
    "smrnet-veil": SmrNetObjective,
}


def objective_for(network: Network, part: Part, harm_weight: float = 0) -> Objective:
    return _BY_ARCHITECTURE[network.architecture](network, part, harm_weight)

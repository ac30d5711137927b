"""What the trainer needs from an objective."""

from typing import Any

from torch import Tensor, nn

from jddn_training.batch import Batch
from jddn_training.networks import Network
from jddn_training.recipe import Part


class Objective[N: Network = Any](nn.Module):
    """A module, since DistributedDataParallel only sees what goes through `forward`."""

    def __init__(self, network: N, part: Part, harm_weight: float = 0) -> None:
        super().__init__()
        self.network, self.part, self.harm_weight = network, part, harm_weight

    @property
    def fields(self) -> tuple[str, ...]:
        """Those of `batch.FIELDS` that `forward` reads."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        raise NotImplementedError

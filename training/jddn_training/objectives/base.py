"""What the trainer needs from an objective."""

from typing import Any

from torch import Tensor, nn

from jddn_training.batch import Batch
from jddn_training.networks import Network
from jddn_training.recipe import Part


class Objective[N: Network = Any](nn.Module):
    """A module, since DistributedDataParallel only sees what goes through `forward`."""

    def __init__(self, network: N, part: Part) -> None:
        super().__init__()
        self.network, self.part = network, part

    @property
    def fields(self) -> tuple[str, ...]:
        """Those of `batch.FIELDS` that `forward` reads."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        raise NotImplementedError

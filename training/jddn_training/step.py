"""One optimisation step. On a GPU it is replayed from a CUDA graph."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from jddn_training.batch import Batch, Shapes, as_floats, shapes_of
from jddn_training.distributed import World


class Step:
    def __init__(
        self, objective: nn.Module, optimizers: Sequence[torch.optim.Optimizer], world: World
    ) -> None:
        self._objective, self._optimizers = world.parallel(objective), optimizers
        self._autocast = world.autocast
        self._groups = [group for optimizer in optimizers for group in optimizer.param_groups]
        for group in self._groups:  # a graph would freeze a number, but reads a tensor anew
            group["lr"] = torch.tensor(group["peak"], device=world.device)
            group["capturable"] = world.device.type == "cuda"

    def __call__(self, batch: Batch, rate_factor: float) -> Tensor:
        """The loss."""
        for group in self._groups:
            group["lr"].fill_(group["peak"] * rate_factor)
        return self._run(batch)

    def _run(self, batch: Batch) -> Tensor:
        with self._autocast():
            loss: Tensor = self._objective(as_floats(batch))
        loss.backward()
        nn.utils.clip_grad_norm_([p for g in self._groups for p in g["params"]], 1.0, foreach=True)
        for optimizer in self._optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return loss.detach()


class GraphedStep(Step):
    """These networks are so small that launching their kernels takes longer than running them."""

    def __init__(
        self, objective: nn.Module, optimizers: Sequence[torch.optim.Optimizer], world: World
    ) -> None:
        super().__init__(objective, optimizers, world)
        self._graphs: dict[Shapes, tuple[torch.cuda.CUDAGraph, Batch, Tensor]] = {}
        self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()

    def _run(self, batch: Batch) -> Tensor:
        if (shapes := shapes_of(batch)) not in self._graphs:
            return self._run_and_record(batch, shapes)
        graph, inputs, loss = self._graphs[shapes]
        for name, field in batch.items():
            inputs[name].copy_(field)
        graph.replay()
        return loss.clone()

    def _run_and_record(self, batch: Batch, shapes: Shapes) -> Tensor:
        """cuDNN chooses its kernels in the plain run. Recording runs nothing."""
        graph, inputs = torch.cuda.CUDAGraph(), {name: v.clone() for name, v in batch.items()}
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            loss = super()._run(inputs)
        # The loader's thread goes on pinning memory meanwhile.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            self._graphs[shapes] = graph, inputs, super()._run(inputs)
        return loss


def make_step(
    objective: nn.Module, optimizers: Sequence[torch.optim.Optimizer], world: World
) -> Step:
    one_gpu = world.device.type == "cuda" and world.size == 1
    return (GraphedStep if one_gpu else Step)(objective, optimizers, world)

"""Muon for convolutions, Adam for the rest."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from jddn_training.recipe import Phase

_ADAM_SHARE_OF_RATE = 0.2


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum (Jordan et al., 2024).

    PyTorch's own takes matrices only, one at a time. This one takes kernels, and stacks those of
    one shape, without which the optimiser costs as much as a small batch does.
    """

    def __init__(
        self, kernels: Iterable[nn.Parameter], rate: float, decay: float, dtype: torch.dtype
    ) -> None:
        by_shape = defaultdict(list)
        for kernel in kernels:
            by_shape[kernel.shape].append(kernel)
        groups = [{"params": group} for group in by_shape.values()]
        super().__init__(groups, {"lr": rate, "weight_decay": decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            kernels = [kernel.permute(0, 2, 3, 1) for kernel in group["params"]]
            gradient = torch.stack([k.grad.permute(0, 2, 3, 1).flatten(1) for k in group["params"]])
            state = self.state[group["params"][0]]
            momentum = state.setdefault("momentum", torch.zeros_like(gradient)).lerp_(
                gradient, 0.05
            )
            updates = _orthogonalised(gradient.lerp_(momentum, 0.95).to(self._dtype)).float()
            for kernel, update in zip(kernels, updates, strict=True):
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(update.reshape(kernel.shape), alpha=group["lr"])


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring all singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    x: Tensor = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def make_optimizers(
    parameters: dict[str, nn.Parameter], phase: Phase, dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    """Each group's `peak` is its rate before the schedule."""
    optimizers: list[torch.optim.Optimizer]
    if phase.optimizer == "adam":
        optimizers = [
            torch.optim.AdamW(
                parameters.values(), phase.rate, weight_decay=phase.weight_decay, fused=True
            )
        ]
    else:
        hidden = {
            name: parameter
            for name, parameter in parameters.items()
            if parameter.ndim == 4
            and min(parameter.shape[:2]) > 4
            and not {"stem", "head"} & set(name.split("."))
        }
        rest = [parameter for name, parameter in parameters.items() if name not in hidden]
        rate = phase.rate * _ADAM_SHARE_OF_RATE
        optimizers = [torch.optim.Adam(rest, rate, betas=(0.9, 0.99), fused=True)]
        if hidden:
            optimizers.append(Muon(hidden.values(), phase.rate, phase.weight_decay, dtype))
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["peak"] = group["lr"]
    return optimizers

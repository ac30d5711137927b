"""The same arithmetic without Split and Concat, which make ONNX Runtime change layout."""

import copy
from itertools import accumulate, pairwise

from torch import Tensor, nn

from jddn_training.networks import Network
from jddn_training.networks.blocks import ConcatConv, GateConv


def _part_of(whole: nn.Conv2d, outputs: slice, inputs: slice, with_bias: bool) -> nn.Conv2d:
    part = copy.deepcopy(whole)
    part.weight = nn.Parameter(whole.weight[outputs, inputs].clone())
    keep_bias = with_bias and whole.bias is not None
    part.bias = nn.Parameter(whole.bias[outputs].clone()) if keep_bias else None  # type: ignore[index]
    return part


class _SumOfConvs(nn.Module):
    """A term whose input does not change is then computed once for all stages."""

    def __init__(self, original: ConcatConv) -> None:
        super().__init__()
        spans = pairwise(accumulate(original.widths, initial=0))
        self.terms = nn.ModuleList(
            _part_of(original.conv, slice(None), slice(start, end), with_bias=start == 0)
            for start, end in spans
        )

    def forward(self, *inputs: Tensor) -> Tensor:
        terms: list[Tensor] = [term(x) for term, x in zip(self.terms, inputs, strict=True)]
        return sum(terms[1:], terms[0])


class _ConvPerGate(nn.Module):
    def __init__(self, original: GateConv) -> None:
        super().__init__()
        width = original.conv.out_channels // 4
        self.gates = nn.ModuleList(
            _part_of(original.conv, slice(n * width, (n + 1) * width), slice(None), with_bias=True)
            for n in range(4)
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        return [gate(x) for gate in self.gates]


def rewritten(network: Network) -> Network:
    network = copy.deepcopy(network)
    for name, module in list(network.named_modules()):
        if isinstance(module, ConcatConv):
            network.set_submodule(name, _SumOfConvs(module))
        elif isinstance(module, GateConv):
            network.set_submodule(name, _ConvPerGate(module))
    return network

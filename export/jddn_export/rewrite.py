"""The same function in other layers. Split and Concat make ONNX Runtime change layout."""

import copy
from itertools import accumulate, pairwise

import torch
from torch import Tensor, nn

from jddn_training.networks import Network
from jddn_training.networks.blocks import ConcatConv, GateConv, ResBlock
from jddn_training.networks.jddn_fast import RainPart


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


class _BlockWithHead(nn.Module):
    """A block and the 1×1 head after it. In int8, the sum between them would show as noise."""

    def __init__(self, block: ResBlock, head: nn.Conv2d) -> None:
        super().__init__()
        self.first, self.head, self.second = block.first, head, copy.deepcopy(block.second)
        mix = head.weight.flatten(1)
        assert block.second.bias is not None
        self.second.weight = nn.Parameter(torch.tensordot(mix, block.second.weight, 1))
        self.second.bias = nn.Parameter(mix @ block.second.bias)

    def forward(self, x: Tensor) -> Tensor:
        return torch.as_tensor(self.head(x) + self.second(self.first(x).relu()))


def _fold_head(part: RainPart) -> None:
    last = part.decode[0]
    assert isinstance(last, nn.Sequential)
    if part.head.kernel_size == (1, 1) and len(last) and isinstance(block := last[-1], ResBlock):
        last[-1] = _BlockWithHead(block, part.head)
        part.set_submodule("head", nn.Identity())


def rewritten(network: Network) -> Network:
    network = copy.deepcopy(network)
    for name, module in list(network.named_modules()):
        if isinstance(module, ConcatConv):
            network.set_submodule(name, _SumOfConvs(module))
        elif isinstance(module, GateConv):
            network.set_submodule(name, _ConvPerGate(module))
        elif isinstance(module, RainPart):
            _fold_head(module)
    return network

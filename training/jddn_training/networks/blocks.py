"""The pieces that the networks are built from. Equation numbers are the JDDN paper's."""

from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

STAGES = 6
LstmState = tuple[Tensor, Tensor]
Layer = TypeVar("Layer", bound=nn.Conv2d)


def conv(inputs: int, outputs: int, kernel: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)


def zeroed[Layer: nn.Conv2d](layer: Layer) -> Layer:
    """An output layer that starts at "change nothing"."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def padded(image: Tensor, multiple: int) -> Tensor:
    """With its last row and column repeated."""
    below, right = ((side + multiple - 1) // multiple * multiple - side for side in image.shape[2:])
    return F.pad(image, (0, right, 0, below), mode="replicate")


class ConcatConv(nn.Module):
    """A convolution of concatenated inputs. The exporter turns it into a sum."""

    def __init__(self, widths: Sequence[int], outputs: int, kernel: int = 3) -> None:
        super().__init__()
        self.widths = tuple(widths)
        self.conv = conv(sum(widths), outputs, kernel)

    def forward(self, *inputs: Tensor) -> Tensor:
        return torch.as_tensor(self.conv(torch.cat(inputs, 1)))


class GateConv(nn.Module):
    """The four LSTM gates' convolutions as one. The exporter takes them apart."""

    def __init__(self, inputs: int, width: int, kernel: int, bias: bool) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, 4 * width, kernel, padding=kernel // 2, bias=bias)

    def forward(self, x: Tensor) -> Sequence[Tensor]:
        return tuple(self.conv(x).chunk(4, 1))


class ConvLstm(nn.Module):
    """Eq. 7. `from_input` is apart so that an unchanging input is convolved once."""

    def __init__(self, inputs: int, width: int, input_kernel: int = 3) -> None:
        super().__init__()
        self.from_input = GateConv(inputs, width, input_kernel, bias=True)
        self.from_state = GateConv(width, width, 3, bias=False)

    def forward(self, gates: Sequence[Tensor], state: LstmState | None) -> LstmState:
        if state is not None:
            gates = [a + b for a, b in zip(gates, self.from_state(state[0]), strict=True)]
        admit, forget, emit, candidate = gates
        cell = admit.sigmoid() * candidate.tanh()
        if state is not None:
            cell = cell + forget.sigmoid() * state[1]
        return emit.sigmoid() * cell.tanh(), cell


class FeatureMemory(nn.Module):
    """A Deep Memory Block on features: six narrow ConvLSTM stages, added to the input."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.lstm = ConvLstm(channels, width, input_kernel=1)
        self.out = conv(width, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        gates = self.lstm.from_input(x)
        state = self.lstm(gates, None)
        for _ in range(STAGES - 1):
            state = self.lstm(gates, state)
        return x + torch.as_tensor(self.out(state[0]))


class ResBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = conv(width, width), conv(width, width)
        self.second.weight.data *= 0.3  # a deep stack starts near the identity

    def forward(self, x: Tensor) -> Tensor:
        return x + torch.as_tensor(self.second(F.relu(self.first(x))))


def res_blocks(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(ResBlock(width) for _ in range(count)))


class MultiScaleBlock(nn.Module):
    """The MCB, with a residual connection in place of Eq. 17's ReLU."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.first = nn.ModuleList(conv(channels, width, k) for k in (1, 3, 5, 7))
        self.second = nn.ModuleList(
            ConcatConv([width] * 3 + [channels], width, k) for k in (3, 5, 7)
        )
        self.out = ConcatConv([width] * 4 + [channels], channels, 1)
        zeroed(self.out.conv)

    def forward(self, x: Tensor) -> Tensor:
        pointwise, *scales = (F.relu(layer(x)) for layer in self.first)  # Eq. 10-13
        scales = [F.relu(layer(*scales, x)) for layer in self.second]  # Eq. 14-16
        return x + torch.as_tensor(self.out(pointwise, *scales, x))  # Eq. 17


def invert_scattering(observed: Tensor, transmission: Tensor, light: Tensor) -> Tensor:
    """Eq. 3, rearranged."""
    return (observed - light) / transmission + light


def brightest_pixel(picture: Tensor, among: Tensor | None = None) -> Tensor:
    """N×3×1×1: the colour of the brightest pixel, or the mean of those that tie."""
    brightness = picture.sum(1, keepdim=True)
    if among is not None:
        brightness = brightness + 4 * among
    chosen = (brightness >= brightness.amax((2, 3), keepdim=True)).to(picture.dtype)
    return (picture * chosen).sum((2, 3), keepdim=True) / chosen.sum((2, 3), keepdim=True)

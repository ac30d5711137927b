"""The baseline's layers (Ren et al., CVPR 2019). Its time does not depend on its weights."""

import warnings

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jddn.models.contract import IMAGE
from jddn_training.networks.blocks import conv

PARAMETERS = 168_963


class PReNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = conv(6, 32)
        self.gates = nn.ModuleList(conv(64, 32) for _ in range(4))
        self.blocks = nn.ModuleList(
            nn.Sequential(conv(32, 32), nn.ReLU(), conv(32, 32), nn.ReLU()) for _ in range(5)
        )
        self.head = conv(32, 3)
        assert sum(parameter.numel() for parameter in self.parameters()) == PARAMETERS

    def forward(self, image: Tensor) -> Tensor:
        estimate = image
        hidden = cell = image.new_zeros(image.shape[0], 32, *image.shape[2:])
        for _ in range(6):
            x = torch.cat([F.relu(self.stem(torch.cat([image, estimate], 1))), hidden], 1)
            admit, forget, candidate, emit = (gate(x) for gate in self.gates)
            cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
            x = hidden = emit.sigmoid() * cell.tanh()
            for block in self.blocks:
                x = F.relu(block(x) + x)
            estimate = self.head(x) + image
        return estimate


def as_onnx() -> bytes:
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            PReNet().eval(),
            (torch.zeros(1, 3, 40, 48),),
            input_names=[IMAGE],
            dynamic_shapes=({2: "height", 3: "width"},),
            verbose=False,
        )
    assert program is not None
    return bytes(program.model_proto.SerializeToString())

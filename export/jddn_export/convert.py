"""Tracing a network into an ONNX model that keeps the contract."""

import logging
import warnings

import onnx
import onnxsim
import torch
from torch import Tensor, nn

from jddn.models.contract import CLEAN, IMAGE, OPSET
from jddn.version import __version__
from jddn_export.rewrite import rewritten
from jddn_training.networks import Network


class _WithLayers(nn.Module):
    """Making the layers outputs is what keeps their names through the simplifier."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        tensors = self.network(*inputs)
        return [tensors[name] for name in (CLEAN, *self.network.layers)]


def to_onnx(network: Network, size: tuple[int, ...] = ()) -> onnx.ModelProto:
    """`size` is a fixed height and width. Without it, any batch and size will run."""
    names, channels = (IMAGE, *network.neighbours), 1 if network.neighbours else 3
    shape = (1, channels, *size) if size else (2, channels, 43, 61)
    free_axes = {0: "batch", 2: "height", 3: "width"}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _WithLayers(rewritten(network)).eval(),
            tuple(torch.zeros(shape) for _ in names),
            input_names=names,
            output_names=[CLEAN, *network.layers],
            opset_version=OPSET,
            dynamic_shapes=None if size else ((free_axes,) * len(names),),
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = onnxsim.simplify(program.model_proto)[0]

    graph = model.graph
    del graph.output[1:], graph.value_info[:], graph.metadata_props[:]
    graph.output[0].type.CopyFrom(graph.input[0].type)
    for item in (*graph.node, *graph.input, *graph.output, *graph.initializer):
        item.ClearField("metadata_props")  # the exporter's notes hold local paths
    model.producer_name, model.producer_version = "jddn", __version__
    onnx.helper.set_model_props(model, network.info(size).to_metadata())
    onnx.checker.check_model(model, full_check=True)
    return model

"""The conversions, on ONNX Runtime's own tools."""

import copy
import logging
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import jddn.inference.providers  # noqa: F401  (turns telemetry off before onnxruntime loads)

# isort: split
import onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from jddn.arrays import Array
from jddn.models.contract import IMAGE, ModelInfo
from jddn_calibration.layout import anchor_residual_paths
from jddn_calibration.regions import correction_nodes


class _Feeds(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, tensors: Iterable[Array]) -> None:
        self._feeds = ({IMAGE: tensor} for tensor in tensors)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def to_int8(model: onnx.ModelProto, info: ModelInfo, tensors: Iterable[Array]) -> bytes:
    """Only each tensor's extremes are kept from a batch, so memory does not grow."""
    model = copy.deepcopy(model)
    nodes = correction_nodes(model, info)
    names = [node.name for node in nodes] + anchor_residual_paths(model, nodes)
    logging.disable(logging.WARNING)  # advice about preprocessing, which jddn-export has done
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "int8.onnx"
            quantization.quantize_static(
                model,
                path,
                _Feeds(tensors),
                nodes_to_quantize=names,
                per_channel=True,
                reduce_range=True,  # full-range weights overflow on CPUs without VNNI
                activation_type=quantization.QuantType.QUInt8,
                extra_options={"CalibMovingAverage": not info.fixed_size},
            )
            return _finished(onnx.load(path), replace(info, precision="int8"))
    finally:
        logging.disable(logging.NOTSET)


def to_fp16(model: onnx.ModelProto, info: ModelInfo) -> bytes:
    """Converts the correction apart: a block list would still round between the nodes it keeps."""
    inner = correction_nodes(model, info)
    names = {node.name for node in inner}
    outer = [node for node in model.graph.node if node.name not in names]
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    made, read, read_outside = (
        {name for node in nodes for name in getattr(node, side) if name}
        for nodes, side in ((inner, "output"), (inner, "input"), (outer, "input"))
    )
    part = onnx.helper.make_graph(
        inner,
        "correction",
        _float_tensors(read - made - weights.keys()),
        _float_tensors(made & read_outside),
        [weights[name] for name in sorted(read & weights.keys())],
    )
    # Stages share weights, so one may be needed at both precisions.
    part = onnx.compose.add_prefix_graph(
        part,
        "fp16/",
        rename_edges=False,
        rename_inputs=False,
        rename_outputs=False,
        rename_value_infos=False,
    )
    halved = convert_float_to_float16(
        onnx.helper.make_model(part, opset_imports=model.opset_import), keep_io_types=True
    ).graph
    graph = onnx.helper.make_graph(
        [*outer, *halved.node],
        model.graph.name,
        model.graph.input,
        model.graph.output,
        [*(weights[name] for name in sorted(read_outside & weights.keys())), *halved.initializer],
    )
    converted = copy.deepcopy(model)
    converted.graph.CopyFrom(graph)
    return _finished(converted, replace(info, precision="fp16"))


def _float_tensors(names: set[str]) -> list[onnx.ValueInfoProto]:
    return [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 4)
        for name in sorted(names)
    ]


def _finished(model: onnx.ModelProto, info: ModelInfo) -> bytes:
    OnnxModel.graph_topological_sort(model.graph, is_deterministic=True)
    del model.graph.value_info[:]
    onnx.helper.set_model_props(model, info.to_metadata())
    onnx.checker.check_model(model, full_check=True)
    return bytes(model.SerializeToString())

"""From fp32 to int8, by ONNX Runtime's quantiser, and to fp16."""

import logging
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import onnx
import onnx_ir as ir
from onnx_ir.passes import common

from jddn.arrays import Tensors
from jddn.inference import providers
from jddn.models.contract import ModelInfo
from jddn_calibration.passes import AnchorResidualPaths, ToHalfPrecision
from jddn_calibration.regions import correction_nodes


class _Feeds:
    """What the quantiser takes for a CalibrationDataReader."""

    def __init__(self, batches: Iterable[Tensors]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> Tensors | None:
        return next(self._batches, None)


def to_int8(model: ir.Model, info: ModelInfo, batches: Iterable[Tensors]) -> bytes:
    """Only each tensor's extremes are kept from a batch, so memory does not grow."""
    providers.onnxruntime()
    from onnxruntime import quantization

    nodes = correction_nodes(model.graph, info)
    anchors = AnchorResidualPaths(nodes)
    anchors(model)
    logging.disable(logging.WARNING)  # advice about preprocessing, which jddn-export has done
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "int8.onnx"
            quantization.quantize_static(
                ir.to_proto(model),
                path,
                _Feeds(batches),
                nodes_to_quantize=[node.name for node in (*nodes, *anchors.added)],
                per_channel=True,
                reduce_range=True,  # full-range weights overflow on CPUs without VNNI
                activation_type=quantization.QuantType.QUInt8,
                extra_options={"CalibMovingAverage": not info.fixed_size},
            )
            return _finished(ir.load(path), replace(info, precision="int8"))
    finally:
        logging.disable(logging.NOTSET)


def to_fp16(model: ir.Model, info: ModelInfo) -> bytes:
    common.ShapeInferencePass()(model)
    ToHalfPrecision(correction_nodes(model.graph, info))(model)
    return _finished(model, replace(info, precision="fp16"))


def _finished(model: ir.Model, info: ModelInfo) -> bytes:
    ir.passes.Sequential(common.TopologicalSortPass(), common.RemoveUnusedNodesPass())(model)
    model.metadata_props.clear()
    model.metadata_props.update(info.to_metadata())
    proto = ir.to_proto(model)
    del proto.graph.value_info[:]
    onnx.checker.check_model(proto, full_check=True)
    return bytes(proto.SerializeToString())

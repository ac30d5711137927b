"""Reading an ONNX file's metadata and cutting its graph, without the onnx package.

Protobuf carries along the fields that it is not told about, so only those that we touch are
declared here, by their numbers in onnx.proto.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from jddn.errors import JddnError
from jddn.models.contract import ModelInfo

_SCHEMA = {
    "Model": [("graph", 7, "Graph"), ("metadata_props", 14, "*Entry")],
    "Entry": [("key", 1, "bytes"), ("value", 2, "bytes")],
    "Graph": [
        ("node", 1, "*Node"),
        ("initializer", 5, "*Tensor"),
        ("input", 11, "*Value"),
        ("output", 12, "*Value"),
        ("value_info", 13, "*Value"),
    ],
    "Node": [("input", 1, "*string"), ("output", 2, "*string")],
    "Tensor": [("name", 8, "string")],
    "Value": [("name", 1, "string"), ("type", 2, "Type")],
    "Type": [("tensor", 1, "TensorType")],
    "TensorType": [("element", 1, "int64"), ("shape", 2, "Shape")],
    "Shape": [("axes", 1, "*Axis")],
    "Axis": [("length", 1, "int64")],
}
_FLOAT_TENSOR_OF_FOUR_AXES = {"tensor": {"element": 1, "shape": {"axes": [{}] * 4}}}


def _model_type() -> Any:
    Field = descriptor_pb2.FieldDescriptorProto
    scalars = {"string": Field.TYPE_STRING, "bytes": Field.TYPE_BYTES, "int64": Field.TYPE_INT64}
    file = descriptor_pb2.FileDescriptorProto(name="jddn.proto")
    for name, fields in _SCHEMA.items():
        declared = file.message_type.add(name=name)
        for field_name, number, kind in fields:
            label = Field.LABEL_REPEATED if kind.startswith("*") else Field.LABEL_OPTIONAL
            field = declared.field.add(name=field_name, number=number, label=label)
            kind = kind.removeprefix("*")
            field.type = scalars.get(kind, Field.TYPE_MESSAGE)
            if kind not in scalars:
                field.type_name = f".{kind}"
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


_Model = _model_type()


def _parse(model: bytes) -> Any:
    try:
        return _Model.FromString(model)
    except message.DecodeError as error:
        raise JddnError(
            "expected an ONNX file written by jddn-export, but this is damaged or not ONNX"
        ) from error


def read_info(model: bytes) -> ModelInfo:
    parsed = _parse(model)
    info = ModelInfo.from_metadata(
        {
            entry.key.decode(errors="replace"): entry.value.decode(errors="replace")
            for entry in parsed.metadata_props
        }
    )
    declared = [axis.length for v in parsed.graph.input[:1] for axis in v.type.tensor.shape.axes]
    if info.fixed_size and tuple(declared[2:]) != info.fixed_size:
        raise JddnError("the file's jddn.fixed_size is not the size of its input")
    return info


def check_replaceable(path: Path, precision: str, overwrite: bool) -> None:
    """A command may replace only what it writes itself: a JDDN model of this precision."""
    if overwrite or not path.exists():
        return
    with suppress(JddnError):
        if path.is_file() and read_info(path.read_bytes()).precision == precision:
            return
    raise JddnError(f"{path} exists and is not an {precision} model of JDDN's: use --overwrite")


def nodes_for(nodes: Sequence[Any], outputs: Iterable[str], given: Collection[str]) -> list[Any]:
    """Those of the sorted `nodes` that are needed to compute `outputs` from `given`."""
    wanted, needed = set(outputs), []
    for node in reversed(nodes):
        if any(name in wanted and name not in given for name in node.output):
            needed.append(node)
            wanted.update(node.input)
    return needed[::-1]


def cut(model: bytes, inputs: Sequence[str], outputs: Sequence[str]) -> bytes:
    """The model that computes `outputs` from `inputs`: float tensors of four axes."""
    whole, part = _parse(model), _parse(model)
    graph = part.graph
    for field, _, _ in _SCHEMA["Graph"]:
        graph.ClearField(field)
    graph.node.extend(nodes_for(whole.graph.node, outputs, inputs))
    used = {name for node in graph.node for name in node.input} | set(outputs)
    known = {name for node in graph.node for name in node.output} | {*inputs, ""}
    if missing := used - known - {item.name for item in whole.graph.initializer}:
        raise JddnError(f"the graph cannot compute {min(map(repr, missing)):.60} from its inputs")
    graph.initializer.extend(item for item in whole.graph.initializer if item.name in used)
    for values, names in ((graph.input, inputs), (graph.output, outputs)):
        for name in names:
            values.add(name=name, type=_FLOAT_TENSOR_OF_FOUR_AXES)
    return bytes(part.SerializeToString())

"""Graph rewrites. Each takes the nodes that are to lose precision."""

import functools

import numpy as np
import onnx_ir as ir


class AnchorResidualPaths(ir.passes.InPlacePass):
    """Put an identity convolution where a float layer starts an int8 residual path.

    Only int8 convolutions turn tensors channels-last. A path that starts in float never passes
    through one, so ONNX Runtime would transpose to and fro at each of its blocks.
    """

    def __init__(self, quantised: list[ir.Node]) -> None:
        self._inside = set(quantised)
        self.added: list[ir.Node] = []

    def call(self, model: ir.Model) -> ir.passes.PassResult:
        for node in list(model.graph):
            result = node.outputs[0]
            readers = {reader.op_type for reader in result.consumers() if reader in self._inside}
            if node.op_type != "Conv" or node in self._inside or readers != {"Conv", "Add"}:
                continue
            name, uses = f"{result.name}/anchor", list(result.uses())
            identity = np.eye(len(_numbers(node.inputs[1])), dtype=np.float32)[..., None, None]
            anchor = _after(node, "Conv", [result, _weight(model, name, identity)], name)
            for reader, index in uses:
                reader.replace_input_with(index, anchor.outputs[0])
            self.added.append(anchor)
        return ir.passes.PassResult(model, modified=bool(self.added))


class ToHalfPrecision(ir.passes.InPlacePass):
    """Casts stand only at the region's border. It needs the values' types to be known."""

    def __init__(self, nodes: list[ir.Node]) -> None:
        self._nodes = nodes

    def call(self, model: ir.Model) -> ir.passes.PassResult:
        inside = set(self._nodes)

        @functools.cache
        def cast(value: ir.Value, to: ir.DataType) -> ir.Value:
            name = f"{value.name}/{to.short_name()}"
            if value.is_initializer():  # a copy, since stages share weights
                return _weight(model, name, _numbers(value).astype(to.numpy()))
            return _after(value.producer(), "Cast", [value], name, to=int(to)).outputs[0]

        for node in list(model.graph):
            for index, value in enumerate(node.inputs):
                if value is None or value.dtype != ir.DataType.FLOAT:
                    continue
                wants_half = node in inside and not (node.op_type == "Resize" and index)  # scales
                if wants_half != (value.producer() in inside):
                    to = ir.DataType.FLOAT16 if wants_half else ir.DataType.FLOAT
                    node.replace_input_with(index, cast(value, to))
        for node in self._nodes:
            if node.op_type == "Cast" and node.outputs[0].dtype == ir.DataType.FLOAT:
                node.attributes.add(ir.AttrInt64("to", ir.DataType.FLOAT16))
        return ir.passes.PassResult(model, modified=bool(self._nodes))


def _numbers(weight: ir.Value | None) -> np.ndarray:
    assert weight is not None and weight.const_value is not None
    return weight.const_value.numpy()


def _weight(model: ir.Model, name: str, numbers: np.ndarray) -> ir.Value:
    value = ir.val(f"{name}/weight", const_value=ir.tensor(numbers))
    model.graph.register_initializer(value)
    return value


def _after(
    earlier: ir.Node | None, operator: str, inputs: list[ir.Value], name: str, **attributes: int
) -> ir.Node:
    assert earlier is not None
    node = ir.node(operator, inputs, attributes, outputs=[ir.val(name)], name=name)
    earlier.append(node)
    return node

"""Keeping ONNX Runtime's int8 path in its channels-last layout."""

import numpy as np
import onnx

Node = onnx.NodeProto


def anchor_residual_paths(model: onnx.ModelProto, quantised: list[Node]) -> list[str]:
    """Put an identity convolution where a float layer starts an int8 residual path.

    Only int8 convolutions turn tensors channels-last. A path that starts in float never passes
    through one, so ONNX Runtime would transpose to and fro at each of its blocks.
    Gives the new nodes' names.
    """
    graph = model.graph
    inside = {node.name for node in quantised}
    weights = {tensor.name: tensor for tensor in graph.initializer}
    added = []
    for index, node in reversed(list(enumerate(graph.node))):
        result = node.output[0]
        readers = {reader.op_type for reader in quantised if result in reader.input}
        if node.op_type != "Conv" or node.name in inside or readers != {"Conv", "Add"}:
            continue
        name = f"{result}/anchor"
        identity = np.eye(weights[node.input[1]].dims[0], dtype=np.float32)[..., None, None]
        graph.initializer.append(onnx.numpy_helper.from_array(identity, f"{name}/weight"))
        node.output[0] = name
        anchor = onnx.helper.make_node("Conv", [name, f"{name}/weight"], [result], name)
        graph.node.insert(index + 1, anchor)
        added.append(name)
    return added

"""Which nodes may lose precision: those that only predict a correction to the picture."""

from collections.abc import Iterable, Sequence

import onnx

from jddn.graph import nodes_for
from jddn.models.contract import IMAGE, ModelInfo

Node = onnx.NodeProto


def correction_nodes(model: onnx.ModelProto, info: ModelInfo) -> list[Node]:
    """The local part's convolutions and what lies between them, in order.

    Left out, and so left in float32: the whole-picture part, which is cheap and shifts the
    brightness of everything; the picture's own path with the scattering inverse; the layers that
    read it; and the output layers, whose steps would show as bands in a sky.
    """
    nodes = list(model.graph.node)
    whole = {node.name for node in nodes_for(nodes, info.whole_picture, ())}
    local = [node for node in nodes if node.name not in whole]
    convolutions = [node for node in local if node.op_type == "Conv"]
    picture = _reached(local, [IMAGE, *info.whole_picture])
    stops = {name for node in picture for name in node.output}
    before_a_convolution = nodes_for(local, (node.input[0] for node in convolutions), stops)
    # An output layer leads back into the picture's path before any other convolution.
    heads = _feeding(local, picture)
    stems = [node for node in convolutions if node.input[0] in {IMAGE, *stops}]
    barred = {node.name for node in (*picture, *stems, *heads)}
    return [
        node
        for node in before_a_convolution
        if node.name not in barred and node.op_type != "Constant"
    ]


def _reached(nodes: Sequence[Node], sources: Iterable[str]) -> list[Node]:
    """The nodes that `sources` flow through before they meet a convolution."""
    tensors, reached = set(sources), []
    for node in nodes:
        if node.op_type != "Conv" and tensors.intersection(node.input):
            reached.append(node)
            tensors.update(node.output)
    return reached


def _feeding(nodes: Sequence[Node], targets: Sequence[Node]) -> list[Node]:
    """The nodes that lead into `targets`, back to and including the nearest convolutions."""
    wanted, feeding = {name for node in targets for name in node.input}, []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            feeding.append(node)
            if node.op_type != "Conv":
                wanted.update(node.input)
    return feeding

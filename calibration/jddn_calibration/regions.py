"""Which nodes may lose precision: those that only predict a correction to the picture."""

from collections.abc import Callable, Iterable

import onnx_ir as ir

from jddn.models.contract import ModelInfo


def correction_nodes(graph: ir.Graph, info: ModelInfo) -> list[ir.Node]:
    """The local part's convolutions and what lies between them, in order.

    Left out, and so left in float32: the whole-picture part, which is cheap and shifts the
    brightness of everything; the picture's own path with the scattering inverse; the layers that
    read it; and the output layers, whose steps would show as bands in a sky.
    """
    handed_over = [v for node in graph for v in node.outputs if v.name in info.whole_picture]
    whole = _walk((value.producer() for value in handed_over), ir.Node.predecessors)

    def readers(values: Iterable[ir.Value]) -> list[ir.Node]:
        consumers = (node for value in values for node in value.consumers())
        return [node for node in consumers if node not in whole]

    def onwards(node: ir.Node) -> Iterable[ir.Node]:
        return () if _is_convolution(node) else readers(node.outputs)

    def back(node: ir.Node) -> Iterable[ir.Node]:
        return () if _is_convolution(node) else node.predecessors()

    # The picture's path runs up to the first convolutions, and output layers lead back into it.
    with_stems = _walk(readers([*graph.inputs, *handed_over]), onwards)
    picture = {node for node in with_stems if not _is_convolution(node)}
    barred = whole | with_stems | _walk(picture, back)
    convolutions = [node for node in graph if _is_convolution(node) and node not in whole]
    before_a_convolution = _walk(
        (node for convolution in convolutions for node in convolution.predecessors()),
        lambda node: () if node in picture else node.predecessors(),
    )
    inner = before_a_convolution - barred
    return [node for node in graph if node in inner and node.op_type != "Constant"]


def _is_convolution(node: ir.Node) -> bool:
    return node.op_type == "Conv"


def _walk(
    starts: Iterable[ir.Node | None], steps: Callable[[ir.Node], Iterable[ir.Node]]
) -> set[ir.Node]:
    waiting, reached = list(starts), set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in reached:
            reached.add(node)
            waiting.extend(steps(node))
    return reached

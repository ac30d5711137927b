"""One picture at a time, through each interface, beside PReNet."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from math import prod
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import interfaces, prenet
from benchmarks.inputs import FULL_HD, HD, SMALL, Still
from benchmarks.interfaces import Model, Runner
from benchmarks.measuring import Command, Task, Timer
from benchmarks.tables import cell, print_table
from jddn.inference import providers
from jddn.models import catalog
from jddn_training import checkpoint

SIZES = {"32×32": (32, 32), "481×321": SMALL, "720p": HD, "1080p": FULL_HD, "24 MP": (4000, 6000)}
INTERFACES = ("file", "api", "server", "command", "web")
EAGER, EXPORTED = ("PReNet", "eager PyTorch"), ("PReNet", "ONNX Runtime")
API = "API"
_BARE = "bare file"

type Row = tuple[Model | str, str]
"""A model and an interface."""
type Times = dict[str, dict[Row, float]]
"""By size."""


def time_stills(
    timer: Timer, models: Sequence[Model], beside: Model | None, ways: Collection[str], folder: Path
) -> dict[Row, float]:
    """Gives the times at 481×321."""
    with ExitStack() as stack:
        runners: dict[Row, Runner] = {
            EAGER: interfaces.eager(prenet.PReNet()),
            EXPORTED: interfaces.bare(prenet.as_onnx()),
        }
        exact = [model for model in models if model.precision == "fp32"]
        usual = [model for model in models if model not in exact]
        everything = [*models, *filter(None, [beside])]
        rain100 = Model("rain100", usual[0].precision)
        if "file" in ways:
            runners |= {(m, _BARE): interfaces.bare(m.read()) for m in everything}
        if "api" in ways:
            runners |= {(m, API): interfaces.api(m) for m in [*everything, rain100]}
        if "server" in ways:
            runners |= {(m, "server"): stack.enter_context(interfaces.server(m)) for m in usual}
        if "command" in ways:
            runners |= {(m, "command"): interfaces.command(m) for m in models}
        if "web" in ways:
            pages = stack.enter_context(interfaces.web_page([m.name for m in exact], folder))
            runners |= {(m, "web page"): page for m, page in zip(exact, pages, strict=True)}
        # They would take minutes, or, being untiled, gigabytes.
        largest = dict.fromkeys((EAGER, EXPORTED, (rain100, API)), SMALL)
        largest |= {row: FULL_HD for row in runners if row[1] == _BARE}
        commands: dict[str, dict[Row, Command]] = {}

        def tasks_by_size() -> Iterator[tuple[int, dict[Row, Task]]]:
            for label, size in SIZES.items():
                still = Still.written(folder / "still.jpg", size)
                tasks = {
                    r: run(still) for r, run in runners.items() if size <= largest.get(r, size)
                }
                commands[label] = {r: t for r, t in tasks.items() if isinstance(t, Command)}
                yield prod(size), tasks

        times = dict(zip(SIZES, timer.at_each_size(tasks_by_size()), strict=True))

    _print_times(times)
    if "api" in ways:
        _print_ratios(times, beside)
        _print_efficiency(timer, times["481×321"], models)
    if "command" in ways:
        print_table(
            ["`jddn-run` on a JPEG, peak MiB", *SIZES],
            (
                [str(row[0]), *(cell(each[row].peak, ".0f") for each in commands.values())]
                for row in commands["32×32"]
            ),
        )
    return times["481×321"]


def _print_times(times: Times) -> None:
    def cells(row: Row) -> Iterator[str]:
        yield from map(str, row)
        for column in times.values():
            ms = 1000 * column.get(row, 0)
            yield cell(ms, ",.1f" if ms < 100 else ",.0f")
        large, usual = (times[size].get(row, 0) / prod(SIZES[size]) for size in ("24 MP", "1080p"))
        yield cell(large and large / usual, ".2f", "×")

    print_table(
        ["ms a picture", "Through", *SIZES, "A pixel at 24 MP, against 1080p"],
        (list(cells(row)) for row in times["32×32"]),
    )


def _print_ratios(times: Times, beside: Model | None) -> None:
    comparisons: list[tuple[str, Row, str]] = [("PReNet at 481×321", EAGER, "481×321")]
    if beside:
        comparisons += [(f"{beside} at {size}", (beside, API), size) for size in SIZES]

    def ratio(row: Row, other: Row, size: str) -> str:
        both = row in times[size] and other in times[size]
        return f"{times[size][other] / times[size][row]:.2f}×" if both else ""

    rows = [row for row in times["481×321"] if row[1] == API and row[0] != beside]
    print_table(
        ["The API's speed, against", *(str(model) for model, _ in rows)],
        ([name, *(ratio(row, other, size) for row in rows)] for name, other, size in comparisons),
    )


def _print_efficiency(timer: Timer, times: dict[Row, float], models: Sequence[Model]) -> None:
    matrix = np.ones((2048, 2048), np.float32)
    product = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18]> '
        "product (float[2048, 2048] a) => (float[2048, 2048] b) { b = MatMul(a, a) }"
    )
    session = providers.choose("auto").open(product.SerializeToString())
    peak = 2 * 2048**3 / timer.take_turns({"": partial(session.run, None, {"a": matrix})})[""]
    networks: dict[Row, nn.Module] = {EAGER: prenet.PReNet()}
    networks |= {(m, API): checkpoint.load_network(catalog.find_checkpoint(m.name)) for m in models}
    rows = [["fp32 matrix product", "", f"{peak / 1e9:.0f}", "100%"]]
    for row, network in networks.items():
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            network(torch.zeros(1, 3, *SMALL))
        operations = counter.get_total_flops()  # two to a multiply-add
        rate = operations / times[row]
        cells = f"{operations / 2 / prod(SMALL):,.0f}", f"{rate / 1e9:.0f}", f"{rate / peak:.0%}"
        rows.append([f"{row[0]}, {row[1]}", *cells])
    print_table(["At 481×321", "Multiply-adds a pixel", "GFLOP/s", "Of the matrix product's"], rows)

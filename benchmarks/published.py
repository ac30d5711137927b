"""The paper's own network, in eager PyTorch and exported."""

from pathlib import Path

import onnx
import onnx_ir as ir
import torch

from benchmarks.inputs import SMALL, Still, rainy_picture
from benchmarks.interfaces import Model, api, eager
from benchmarks.measuring import Timer
from benchmarks.tables import print_table
from jddn.arrays import to_tensor
from jddn.models.contract import IMAGE
from jddn_calibration.convert import to_int8
from jddn_export.convert import to_onnx
from jddn_training import networks


def compare_published_jddn(timer: Timer, folder: Path) -> None:
    network = networks.build("jddn", {}).eval().requires_grad_(False)
    for parameter in network.parameters():  # zeros would be folded away
        parameter.add_(torch.randn_like(parameter), alpha=0.005)
    model = to_onnx(network)
    onnx.save(model, folder / "fp32.onnx")
    int8 = to_int8(
        ir.from_proto(model), network.info(), [{IMAGE: to_tensor(rainy_picture(64, 64))}]
    )
    (folder / "int8.onnx").write_bytes(int8)
    runners = {"eager PyTorch": eager(network)}
    runners |= {
        f"exported, {p}": api(Model.of_file(folder / f"{p}.onnx")) for p in ("fp32", "int8")
    }
    still = Still.written(folder / "still.jpg", SMALL)
    times = timer.take_turns({name: runner(still) for name, runner in runners.items()})
    print_table(
        ["The published `jddn`, 481×321", "ms", "Speed"],
        ([n, f"{1000 * t:,.0f}", f"{times['eager PyTorch'] / t:.2f}×"] for n, t in times.items()),
    )

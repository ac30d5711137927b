"""One picture in memory: our models beside PReNet."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import torch
from torch import nn

from benchmarks.measuring import Task, operations, rainy_picture, take_turns
from benchmarks.prenet import PReNet
from benchmarks.tables import print_table
from jddn import Derainer
from jddn.arrays import Array, to_tensor
from jddn.inference import providers
from jddn.models import catalog
from jddn.models.contract import IMAGE
from jddn_calibration.convert import to_int8
from jddn_export.convert import to_onnx
from jddn_training import checkpoint, networks

SMALL = (321, 481)
SIZES = {"481×321": SMALL, "720p": (720, 1280), "1080p": (1080, 1920), "24 MP": (4000, 6000)}
BASELINE = "PReNet, eager PyTorch"
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")

Runner = Callable[[Array], Task]


def eager(network: nn.Module) -> Runner:
    network = network.to(DEVICE).eval()

    @torch.no_grad()
    def run(tensor: torch.Tensor) -> None:
        network(tensor.to(DEVICE))
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()

    return lambda image: partial(run, torch.from_numpy(to_tensor(image)))


def bare(model: bytes) -> Runner:
    """The whole file in one session, on a tensor that is ready."""
    session = providers.choose("auto").open(model)
    return lambda image: partial(session.run, None, {IMAGE: to_tensor(image)})


def api(derainer: Derainer) -> Runner:
    return lambda image: partial(derainer, image)


def _prenet_as_onnx() -> bytes:
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            PReNet().eval(),
            (torch.zeros(1, 3, 40, 48),),
            input_names=[IMAGE],
            dynamic_shapes=({2: "height", 3: "width"},),
            verbose=False,
        )
    assert program is not None
    return bytes(program.model_proto.SerializeToString())


def compare_with_prenet(rounds: int) -> None:
    usual = Derainer()
    precision = usual.precision
    small_only = {BASELINE: eager(PReNet()), "PReNet, ONNX Runtime": bare(_prenet_as_onnx())}
    untiled = {
        f"`default`, bare file, {p}": bare(catalog.model_path("default", p).read_bytes())
        for p in (precision, "fp32")
    }
    any_size = {
        f"`default`, API, {precision}": api(usual),
        "`default`, API, fp32": api(Derainer(precision="fp32")),
        f"`rain100`, API, {precision}": api(Derainer("rain100")),
        "`rain100`, API, fp32": api(Derainer("rain100", precision="fp32")),
    }
    columns = {}
    for label, (height, width) in SIZES.items():
        runners = (small_only if height <= 720 else {}) | any_size
        runners |= untiled if height <= 1080 else {}
        image = rainy_picture(height, width)
        tasks = {name: runner(image) for name, runner in runners.items()}
        columns[label] = take_turns(tasks, rounds if height < 720 else max(1, rounds // 3))

    def cell(times: dict[str, float], name: str) -> str:
        ratio = f" ({times[BASELINE] / times[name]:.1f}×)" if BASELINE in times else ""
        return f"{1000 * times[name]:,.1f}{ratio}" if name in times else ""

    print_table(
        [f"ms a picture, on {usual.provider}", *SIZES],
        ([name, *(cell(times, name) for times in columns.values())] for name in columns["481×321"]),
    )
    _print_efficiency(columns["481×321"], precision)


def _print_efficiency(times: dict[str, float], precision: str) -> None:
    matrix = np.ones((2048, 2048), np.float32)
    product = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18]> '
        "product (float[2048, 2048] a) => (float[2048, 2048] b) { b = MatMul(a, a) }"
    )
    session = providers.choose("auto").open(product.SerializeToString())
    seconds = take_turns({"": partial(session.run, None, {"a": matrix})}, 2)[""]
    peak = 2 * 2048**3 / seconds
    ours = operations(checkpoint.load_network(catalog.find_checkpoint("default")), *SMALL)
    rates = {
        "fp32 matrix product": peak,
        BASELINE: operations(PReNet(), *SMALL) / times[BASELINE],
        **{
            f"`default`, API, {p}": ours / times[f"`default`, API, {p}"]
            for p in ("fp32", precision)
        },
    }
    print_table(
        ["At 481×321", "GFLOP/s", "Of the matrix product's"],
        ([name, f"{rate / 1e9:.0f}", f"{rate / peak:.0%}"] for name, rate in rates.items()),
    )


def compare_published_jddn(rounds: int, folder: Path) -> None:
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
    runners |= {f"exported, {p}": api(Derainer(folder / f"{p}.onnx")) for p in ("fp32", "int8")}
    image = rainy_picture(*SMALL)
    times = take_turns({name: runner(image) for name, runner in runners.items()}, rounds)
    print_table(
        ["The published `jddn`, 481×321", "ms", "Speed"],
        ([n, f"{1000 * t:,.0f}", f"{times['eager PyTorch'] / t:.2f}×"] for n, t in times.items()),
    )

from pathlib import Path

import onnx
import pytest

from helpers import ROOT, invoke, largest_difference, psnr, rainy_photo, refusal
from jddn import Derainer
from jddn.graph import read_info
from jddn.models import catalog
from jddn_export import convert, parity
from jddn_export.margin import widen_margin
from jddn_training.checkpoint import load_network
from jddn_training.networks import build

SHIPPED_FILES = sorted(catalog.FOLDER.glob("*.onnx"))


def assert_keeps_the_contract(path):
    model = onnx.load(path, load_external_data=False)
    onnx.checker.check_model(model, full_check=True)
    graph = model.graph
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 18)]
    assert not {"Loop", "Scan", "If"} & {node.op_type for node in graph.node}
    info = read_info(Path(path).read_bytes())
    names = [value.name for value in (*graph.input, *graph.output)]
    assert names == ["image", *info.neighbours, "clean"]
    for value in (*graph.input, *graph.output):
        tensor = value.type.tensor_type
        assert tensor.elem_type == onnx.TensorProto.FLOAT
        assert [d.dim_param or d.dim_value for d in tensor.shape.dim] == [
            "batch",
            1 if info.neighbours else 3,
            "height",
            "width",
        ]
    assert not any(tensor.external_data for tensor in graph.initializer)
    assert {*info.layers, *info.whole_picture} <= {name for n in graph.node for name in n.output}
    assert b"site-packages" not in Path(path).read_bytes()
    assert str(ROOT).encode() not in Path(path).read_bytes()


def test_an_export_keeps_the_contract_and_shares_its_stages_weights(tiny_onnx):
    assert_keeps_the_contract(tiny_onnx)
    weights = [node.input[1] for node in onnx.load(tiny_onnx).graph.node if node.op_type == "Conv"]
    assert max(map(weights.count, weights)) == 5  # the first stage has no state to convolve


@pytest.mark.parametrize("path", SHIPPED_FILES, ids=lambda path: path.name)
def test_shipped_files_keep_the_contract(path):
    assert_keeps_the_contract(path)


@pytest.mark.parametrize("name", sorted(path.stem for path in catalog.FOLDER.glob("*.pt")))
def test_shipped_files_come_from_the_shipped_checkpoint(name):
    network = load_network(catalog.find_checkpoint(name))
    assert parity.largest_error(network, catalog.model_path(name).read_bytes()) < 1e-4
    image = rainy_photo(200, 200)
    for precision, agreement in (("fp16", 55), ("int8", 42)):
        assert (
            psnr(Derainer(name, "cpu", precision)(image), Derainer(name, "cpu", "fp32")(image))
            > agreement
        )


def test_a_failed_parity_check_keeps_the_earlier_file(tiny_run, monkeypatch):
    monkeypatch.setattr(convert, "to_onnx", lambda *_: onnx.load(catalog.model_path()))
    Path("a.onnx").write_text("earlier")
    assert "nothing was written" in refusal(
        "jddn-export", "--ckpt", tiny_run / "best.pt", "-o", "a.onnx", "--overwrite"
    )
    assert Path("a.onnx").read_text() == "earlier"


def test_an_unrelated_file_is_not_replaced():
    Path("a.onnx").write_text("mine")
    assert "--overwrite" in refusal("jddn-export", "--ckpt", "default", "-o", "a.onnx")
    assert Path("a.onnx").read_text() == "mine"


def test_the_margin_follows_the_depth():
    margins = [build("jddn-fast", {"blocks_up": [3, 2, n]}).tile_margin for n in (1, 5)]
    assert margins[1] - margins[0] == 32


def test_too_narrow_a_margin_is_widened(tiny_run, tiny_onnx):
    network, model = load_network(tiny_run / "best.pt"), onnx.load(tiny_onnx)
    assert not widen_margin(model, network)
    network.tile_margin = 0
    assert widen_margin(model, network)
    assert read_info(model.SerializeToString()).tile_margin in (16, 32, 48)


def test_a_fixed_size_file_cleans_any_picture(exact):
    invoke("jddn-export", "--ckpt", "default", "--size", "201x260")
    shape = onnx.load("default.onnx").graph.input[0].type.tensor_type.shape
    assert [axis.dim_value for axis in shape.dim] == [1, 3, 201, 260]
    fixed = Derainer("default.onnx")
    assert largest_difference(fixed(rainy_photo(201, 260)), exact(rainy_photo(201, 260))) <= 1
    for size in ((150, 100), (400, 500)):
        assert psnr(fixed(rainy_photo(*size)), exact(rainy_photo(*size))) > 38


@pytest.mark.parametrize(
    ("options", "cause"), [("--size 720", "HEIGHTxWIDTH"), ("-o best.pt", "checkpoint")]
)
def test_mistakes_get_one_line(options, cause):
    assert cause in refusal("jddn-export", "--ckpt", "default", *options.split())

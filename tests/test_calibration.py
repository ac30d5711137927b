import runpy
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnx_ir as ir
import pytest

from helpers import ROOT, invoke, psnr, rainy_photo, refusal, with_rain
from jddn import Derainer, model_path
from jddn.inference.providers import cpu_session
from jddn.models.contract import ModelInfo
from jddn_calibration.convert import to_fp16
from jddn_calibration.passes import AnchorResidualPaths
from jddn_calibration.regions import correction_nodes
from test_export import assert_keeps_the_contract


@pytest.mark.parametrize(("precision", "images"), [("int8", "."), ("int8", "rainy"), ("fp16", ".")])
def test_a_calibrated_file_keeps_the_contract_and_the_picture(tiny_onnx, pairs, precision, images):
    result = invoke(
        "jddn-calibrate",
        tiny_onnx,
        "--precision",
        precision,
        "--images",
        pairs / images,
        "-o",
        "a.onnx",
    )
    assert all(word in result.stderr for word in ("time on", "size, MB", "agree"))
    assert_keeps_the_contract("a.onnx")
    calibrated = Derainer("a.onnx")
    assert calibrated.precision == precision
    assert psnr(calibrated(rainy_photo()), Derainer(tiny_onnx)(rainy_photo())) > 42


def test_too_great_a_loss_writes_nothing(tiny_onnx, pairs):
    Path("a.onnx").write_text("earlier")
    options = ("--precision", "int8", "--images", pairs / "rainy", "--max-loss", 0, "-o", "a.onnx")
    result = invoke("jddn-calibrate", tiny_onnx, *options, "--overwrite", status=1)
    assert "nothing was written" in result.stderr
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


def test_only_its_own_kind_of_file_is_replaced_unasked(tiny_onnx, pairs):
    options = (tiny_onnx, "--precision", "fp16", "--images", pairs, "-o", "a.onnx")
    for content in (b"notes", model_path().read_bytes()):
        Path("a.onnx").write_bytes(content)
        assert "--overwrite" in refusal("jddn-calibrate", *options)
        assert Path("a.onnx").read_bytes() == content
    invoke("jddn-calibrate", *options, "--overwrite")
    invoke("jddn-calibrate", *options)


def test_shipping_replaces_all_files_or_none():
    Path("a.pt").write_text("new"), Path("models").mkdir(), Path("models/a.pt").write_text("old")
    install = runpy.run_path(ROOT / "tools/ship_model.py")["install"]
    with pytest.raises(FileNotFoundError):
        install([Path("a.pt"), Path("a.onnx")], Path("models"))
    assert [path.read_text() for path in Path("models").iterdir()] == ["old"]


def residual_block():
    """A stem, x + conv(relu(conv(x))), and a head that corrects the picture."""
    model = ir.from_onnx_text("""
        <ir_version: 10, opset_import: ["" : 18]>
        block (float[1, 1, 2, 2] image) => (float[1, 1, 2, 2] clean)
        <float[1, 1, 1, 1] w = {0.5}> {
            [stem] x = Conv(image, w)
            [first] a = Conv(x, w)
            [relu] b = Relu(a)
            [second] c = Conv(b, w)
            [add] d = Add(x, c)
            [head] e = Conv(d, w)
            [correct] clean = Sub(image, e)
        }""")
    return model, ModelInfo("", "fp32", 0, 1, 128, (), ())


def test_only_the_correction_loses_precision_and_its_residual_path_is_anchored():
    model, info = residual_block()
    nodes = correction_nodes(model.graph, info)
    assert [node.name for node in nodes] == ["first", "relu", "second", "add"]
    AnchorResidualPaths(nodes)(model)
    assert [node.name for node in model.graph.node("stem").successors()] == ["x/anchor"]


def test_fp16_casts_stand_at_the_border_only():
    converted = to_fp16(*residual_block())
    operators = [node.op_type for node in onnx.load_from_string(converted).graph.node]
    assert operators == ["Conv", "Cast", "Conv", "Relu", "Conv", "Add", "Cast", "Conv", "Sub"]
    (clean,) = cpu_session(converted).run(None, {"image": np.ones((1, 1, 2, 2), np.float32)})
    assert (clean == 1 - 0.5 * (0.5 + 0.125)).all()


def test_only_fp32_is_calibrated(pairs):
    options = ("--precision", "int8", "--images", pairs, "-o", "a.onnx")
    assert "int8 already" in refusal("jddn-calibrate", model_path(precision="int8"), *options)


@pytest.mark.parametrize("level", [0, 0.85, 1])
def test_fp16_is_sound_on_black_white_and_fog(exact, level):
    image = np.full((64, 64, 3), level, np.float32)
    assert np.abs(Derainer(precision="fp16")(image) - exact(image)).max() < 2 / 255


def test_int8_adds_no_bands_to_a_sky(derainer, exact):
    rise = np.linspace(0, 1, 400)[:, None, None]
    sky = np.tile((0.3, 0.5, 0.8) + rise * (0.45, 0.35, 0.15), (1, 200, 1)).astype(np.float32)
    for image in (sky, with_rain(sky * 255) / np.float32(255)):
        added = (derainer(image, keep_mist=True) - exact(image, keep_mist=True)).mean(1)
        steps = np.abs(np.diff(cv2.blur(added, (1, 4))[::4], axis=0))
        assert steps.max() < 1 / 255

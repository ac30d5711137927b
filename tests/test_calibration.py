from pathlib import Path

import cv2
import numpy as np
import pytest

from helpers import invoke, psnr, rainy_photo, refusal, with_rain
from jddn import Derainer, model_path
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
    assert "nothing was written" in invoke("jddn-calibrate", tiny_onnx, *options, status=1).stderr
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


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

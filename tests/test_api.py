from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from helpers import largest_difference, photo, psnr, rainy_photo, with_mist, with_rain
from jddn import Amounts, Derainer, JddnError, derain, model_path
from jddn.arrays import to_tensor
from jddn.inference.providers import cpu_session


def test_removes_rain():
    clean, rainy = photo(200, 300), rainy_photo(200, 300)
    assert psnr(derain(rainy), clean) > psnr(rainy, clean) + 5


def test_removes_mist_unless_told_to_keep_it(derainer):
    clean = photo(480, 700)
    misty = with_mist(clean)
    assert psnr(derainer(with_rain(misty)), clean) > psnr(misty, clean) + 6
    assert psnr(derainer(with_rain(misty), keep_mist=True), misty) > 30


def test_leaves_a_dry_photo_alone(derainer):
    assert psnr(derainer(photo(480, 700)), photo(480, 700)) > 38


@given(
    height=st.integers(1, 70),
    width=st.integers(1, 70),
    dtype=st.sampled_from([np.uint8, np.uint16, np.float16, np.float32, np.float64]),
)
def test_any_size_and_type_gives_the_bare_files_picture(exact, bare, height, width, dtype):
    white = np.iinfo(dtype).max if np.issubdtype(dtype, np.integer) else 1
    image = (with_mist(rainy_photo(height, width)) / 255 * white).astype(dtype)
    result = exact(image)
    assert result.dtype == dtype
    expected = bare.run(None, {"image": to_tensor(image)})[0][0].transpose(1, 2, 0)
    assert largest_difference(result / white, expected) < (0.51 / 255 if white == 255 else 1e-3)


@pytest.fixture(scope="module")
def bare():
    return cpu_session(model_path().read_bytes())


def test_views_give_the_same_result_and_are_not_written_to(derainer):
    view = rainy_photo()[::-1, ::2, ::-1]
    view.flags.writeable = False
    assert np.array_equal(derainer(view), derainer(view.copy()))


def test_auto_precision_is_int8_but_fp32_for_sixteen_bits(derainer, exact):
    deep = rainy_photo().astype(np.uint16) * 257
    assert (derainer.provider, derainer.precision) == ("cpu", "int8")
    assert np.array_equal(derainer(deep), exact(deep))


def test_a_users_own_file_runs_as_it_is(caplog):
    assert Derainer(model_path(), precision="int8").precision == "fp32"
    assert "runs as it is" in caplog.text


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (np.zeros(8, np.uint8), "H×W×3"),
        (np.zeros((3, 8, 8), np.float32), "H×W×3"),
        (np.zeros((0, 8, 3), np.uint8), "H×W×3"),
        (np.zeros((8, 8, 3), np.int64), "uint8, uint16 or float"),
        (np.full((8, 8, 3), np.nan), "NaN"),
        (np.full((8, 8, 3), 200.0), r"\[0, 1\]"),
        (np.broadcast_to(np.uint8(0), (20000, 20000, 3)), "200 megapixels"),
        ("photo.jpg", "numpy array"),
    ],
)
def test_a_wrong_array_is_told_what_was_expected(derainer, image, expected):
    with pytest.raises(JddnError, match=expected):
        derainer(image)


def test_foreign_damaged_and_future_files_are_refused():
    model = onnx.load(model_path())
    onnx.helper.set_model_props(model, {})
    onnx.save(model, "foreign.onnx")
    onnx.helper.set_model_props(model, {"jddn.format_version": "99"})
    onnx.save(model, "future.onnx")
    Path("cut.onnx").write_bytes(model_path().read_bytes()[:5000])
    for name, cause in {
        "foreign.onnx": "written by jddn-export",
        "cut.onnx": "damaged",
        "future.onnx": "newer release",
        "absent": "neither a file nor a shipped model",
    }.items():
        with pytest.raises(JddnError, match=cause):
            Derainer(name)


def test_one_derainer_serves_many_threads(derainer):
    images = [rainy_photo(40 + n, 90 - n, seed=n) for n in range(16)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(Derainer(provider="cpu"), images))
    assert all(np.array_equal(r, derainer(i)) for r, i in zip(results, images, strict=True))


def test_layers_show_what_was_removed(exact):
    misty = with_mist(photo(480, 700))
    rainy = with_rain(misty)
    layers = exact.layers(rainy)
    assert largest_difference(layers.clean, exact(rainy)) <= 1
    added = (rainy - misty.astype(float)).mean(2)
    assert np.corrcoef(layers.rain.ravel(), added.ravel())[0, 1] > 0.9
    assert layers.mist.mean() / 255 == pytest.approx(0.45, abs=0.12)
    assert layers.light.tolist() == pytest.approx([220] * 3, abs=30)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_grey_and_alpha_come_back_as_they_went_in(exact, dtype):
    white = np.iinfo(dtype).max if np.issubdtype(dtype, np.integer) else 1
    rgb, alpha = ((picture / 255 * white).astype(dtype) for picture in (rainy_photo(), photo()))
    grey, alpha = rgb[..., 1], alpha[..., 0]
    assert np.array_equal(exact(np.dstack([rgb, alpha])), np.dstack([exact(rgb), alpha]))
    expected = exact(np.dstack([grey] * 3)) @ [0.299, 0.587, 0.114]
    assert exact(grey).dtype == dtype
    assert largest_difference(exact(grey), expected) < 0.51 * white / 255
    assert np.array_equal(exact(grey[..., None]), exact(grey)[..., None])
    assert np.array_equal(exact(np.dstack([grey, alpha])), np.dstack([exact(grey), alpha]))


@pytest.mark.parametrize(
    ("mode", "result_mode"),
    [(m, m) for m in ("RGB", "RGBA", "L", "LA")] + [("P", "RGB"), ("CMYK", "RGB"), ("1", "L")],
)
def test_a_pillow_image_gives_a_pillow_image(derainer, mode, result_mode):
    image = Image.fromarray(rainy_photo()).convert(mode)
    image.info["dpi"] = (300, 300)
    result = derainer(image)
    assert (result.mode, result.info["dpi"]) == (result_mode, (300, 300))
    assert np.array_equal(result, derainer(np.asarray(image.convert(result_mode))))
    assert derainer.layers(image).rain.size == image.size
    assert derainer.compare(image).size == (128, 48)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_pillow_image_is_cleaned_upright_and_stays_as_stored(derainer, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(rainy_photo()).save("a.png", exif=exif)
    with Image.open("a.png") as image:
        result, upright = derainer(image), np.asarray(ImageOps.exif_transpose(image))
        assert np.array_equal(derainer.compare(image), derainer.compare(upright))
    assert result.size == image.size
    assert np.array_equal(ImageOps.exif_transpose(result), derainer(upright))


def test_blanked_transparent_pixels_do_not_decide_the_mist(exact):
    misty, alpha = with_mist(photo(200, 300)), np.full((200, 300), 255, np.uint8)
    alpha[:, 200:] = 0
    black, white = (
        exact.layers(np.dstack([np.where(alpha[..., None], misty, blank), alpha]))
        for blank in (0, 255)
    )
    assert np.array_equal(black.mist, white.mist)
    assert black.mist[:, :200].mean() > 50


def test_strength_blends_from_the_input_to_the_result(derainer):
    image = rainy_photo()
    assert np.array_equal(derain(image, strength=0), image)
    expected = 0.75 * image + 0.25 * derainer(image)
    assert largest_difference(derainer(image, strength=0.25), expected) <= 0.5
    for strength in (-0.1, 1.1, float("nan")):
        with pytest.raises(JddnError, match="from 0 to 1"):
            derainer.frames([], strength=strength)


@pytest.mark.parametrize("keep_mist", [False, True])
def test_amounts_agree_with_the_layers(exact, keep_mist):
    amounts, image = Amounts(), with_rain(with_mist(photo(300, 400)))
    layers = exact.layers(image, keep_mist=keep_mist, strength=0.5, amounts=amounts)
    assert amounts.rain == pytest.approx(layers.rain.mean() / 255, rel=0.2)
    assert amounts.mist == pytest.approx(layers.mist.mean() / 255, abs=0.01)


def test_compare_puts_before_beside_after(derainer):
    image = rainy_photo()
    assert np.array_equal(derainer.compare(image), np.hstack([image, derainer(image)]))


def test_frames_do_not_flicker(exact):
    misty = with_mist(photo(400, 600))[::4, ::4]
    frames = [misty.copy() for _ in range(24)]
    for frame in frames[::2]:
        frame[:10, :10] = 20  # something dark blinks in a corner

    def flicker(results):
        return np.abs(np.diff([result[50:].mean() for result in results][12:])).mean()

    assert flicker(exact.frames(frames)) < flicker(map(exact, frames)) / 5


def test_the_mist_estimate_restarts_at_a_cut(exact):
    misty, clear = with_mist(photo(400, 600))[::4, ::4], photo(100, 150, seed=3)
    *_, last = exact.frames([misty] * 5 + [clear])
    assert largest_difference(last, exact(clear)) <= 1

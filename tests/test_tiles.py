from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import largest_difference, photo, psnr, with_mist, with_rain
from jddn import Derainer, model_path
from jddn.arrays import to_tensor, white_of
from jddn.graph import read_info
from jddn.inference import providers, tiles
from jddn.inference.tiles import plan_tiles
from jddn.models.contract import ModelInfo


@settings(max_examples=300)
@given(
    height=st.integers(1, 3000),
    width=st.integers(1, 3000),
    side=st.integers(200, 1200),
    fixed=st.sampled_from([(), (321, 481), (64, 64)]),
)
def test_tiles_are_alike_and_cover_each_pixel_once(height, width, side, fixed):
    plan = plan_tiles(height, width, side, ModelInfo("", "", 48, 8, 128, (), (), fixed))
    assert len({(rows.length, columns.length) for rows, columns in plan}) == 1
    covered = np.zeros((height, width), np.uint8)
    for tile in plan:
        covered[tile[0].kept, tile[1].kept] += 1
        for span, total in zip(tile, (height, width), strict=True):
            margin = 48 if not fixed or min(fixed) > 200 else 16
            assert span.start % 8 == 0
            assert span.kept.start == 0 or span.kept.start - span.start >= margin
            assert span.kept.stop == total or span.seen.stop - span.kept.stop >= margin
    assert (covered == 1).all()


@given(
    height=st.integers(1, 9000),
    width=st.integers(1, 9000),
    margin=st.integers(0, 200),
    alignment=st.sampled_from([1, 8, 32]),
)
def test_tiles_end_with_the_picture_and_stay_within_their_room(height, width, margin, alignment):
    plan = plan_tiles(height, width, 1000, ModelInfo("", "", margin, alignment, 128, (), ()))
    rows, columns = plan[-1]
    assert (rows.seen.stop, columns.seen.stop) == (height, width)
    assert rows.start % alignment == columns.start % alignment == 0
    assert rows.length * columns.length < 1.2 * 1000**2


@pytest.mark.parametrize(("margin", "most"), [(48, 1.13), (88, 1.2), (128, 1.21), (192, 1.35)])
def test_margins_add_little_to_a_large_photo(margin, most):
    info = ModelInfo("", "int8", margin, 8, 128, (), ())
    plan = plan_tiles(4000, 6000, providers.Cpu().tiling(info).side, info)
    assert sum(rows.length * columns.length for rows, columns in plan) < most * 24e6


@pytest.mark.parametrize("model", ["default", "rain100"])
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_tiled_and_whole_agree_on_a_misty_picture(monkeypatch, model, precision):
    image = with_rain(with_mist(photo(301, 1603)))
    whole = Derainer(model, "cpu", precision)(image)
    monkeypatch.setattr(providers, "_CPU_TILE_SIDE", 300)
    info = read_info(model_path(model, precision).read_bytes())
    assert len(plan_tiles(301, 1603, providers.Cpu().tiling(info).side, info)) > 1
    tiled = Derainer(model, "cpu", precision)(image)
    assert psnr(whole, tiled) > 50
    if (model, precision) == ("default", "fp32"):  # int8 adds rounding noise
        assert largest_difference(whole, tiled) <= 4


@pytest.mark.parametrize("model", ["default", "fast", "rain100"])
@pytest.mark.parametrize("weather", [with_mist, with_rain])
def test_each_depth_gets_the_whole_files_own_output(model, weather):
    image = weather(photo(301, 403))  # more than one band
    session = providers.cpu_session(model_path(model).read_bytes())
    expected = session.run(None, {"image": to_tensor(image)})[0][0].transpose(1, 2, 0)
    derainer = Derainer(model, "cpu", "fp32")
    for picture in (image, image * np.uint16(257), image / 255):
        white = white_of(picture.dtype)
        rounding = 0.5 / white if white > 1 else 0
        assert np.abs(derainer(picture) / white - expected).max() < rounding + 1e-4


def test_two_cores_take_a_tile_each(monkeypatch):
    image, threads, run = with_rain(photo(40, 600)), [], providers.run
    whole = Derainer("rain100", "cpu")(image)
    info = read_info(model_path("rain100", "int8").read_bytes())
    halves = plan_tiles(40, 600, 200, replace(info, fixed_size=(40, 352)))

    def noting_threads(session, *arguments):
        threads.append(session.get_session_options().intra_op_num_threads)
        return run(session, *arguments)

    monkeypatch.setattr(tiles, "plan_tiles", lambda *_: halves)
    monkeypatch.setattr(providers, "run", noting_threads)
    assert psnr(Derainer("rain100", "cpu", threads=2)(image), whole) > 50
    assert threads == [1, 1]

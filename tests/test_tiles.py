import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import photo, psnr, with_mist, with_rain
from jddn import Derainer
from jddn.inference import engine
from jddn.inference.tiles import plan_tiles
from jddn.models import catalog
from jddn.models.contract import ModelInfo


@settings(max_examples=300)
@given(
    height=st.integers(1, 3000),
    width=st.integers(1, 3000),
    side=st.integers(200, 1200),
    fixed=st.sampled_from([(), (321, 481), (64, 64)]),
)
def test_tiles_are_alike_and_cover_each_pixel_once(height, width, side, fixed):
    tiles = plan_tiles(height, width, side, ModelInfo("", "", 48, 8, 128, (), (), fixed))
    assert len({(rows.length, columns.length) for rows, columns in tiles}) == 1
    covered = np.zeros((height, width), np.uint8)
    for tile in tiles:
        covered[tile[0].kept, tile[1].kept] += 1
        for span, total in zip(tile, (height, width), strict=True):
            margin = 48 if not fixed or min(fixed) > 200 else 16
            assert span.start % 8 == 0
            assert span.kept.start == 0 or span.kept.start - span.start >= margin
            assert span.kept.stop == total or span.seen.stop - span.kept.stop >= margin
    assert (covered == 1).all()


@pytest.mark.parametrize("model", catalog.shipped_names())
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_tiled_and_whole_agree_on_a_misty_picture(monkeypatch, model, precision):
    image = with_rain(with_mist(photo(1301, 1803)))
    tiled = Derainer(model, "cpu", precision)(image)
    monkeypatch.setattr(engine, "_CPU_TILE_SIDE", 10000)
    assert 50 < psnr(Derainer(model, "cpu", precision)(image), tiled) < 300  # it was tiled

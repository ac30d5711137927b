"""What `default` and `fast` must do, on pictures that they were not trained on."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from skimage import data

from helpers import photo, psnr, rainy_photo, with_mist
from jddn import Derainer


@pytest.fixture(scope="module", params=["default", "fast"])
def derainer(request):
    return Derainer(request.param, "cpu")


def soft_text():
    page = Image.new("RGB", (400, 260), "white")
    line = "Pack my box with five dozen liquor jugs, if you will.\n"
    ImageDraw.Draw(page).text((10, 10), 12 * line, "black", ImageFont.load_default(16))
    return np.asarray(page.filter(ImageFilter.GaussianBlur(1)))


def stars():
    sky = np.full((240, 320, 3), 12, np.uint8)
    for x, y, level in np.random.default_rng(0).integers((320, 240, 135), size=(300, 3)).tolist():
        cv2.circle(sky, (x, y), 1, (120 + level,) * 3, cv2.FILLED, cv2.LINE_AA)
    return sky


def lane_markings():
    road = photo(240, 320).copy()
    cv2.fillConvexPoly(road, np.array([(20, 240), (200, 0), (260, 0), (300, 240)]), (130,) * 3)
    for near in 0.72 ** np.arange(7):
        ends = [(round(230 - 80 * n), round(230 * n)) for n in (near, 0.87 * near)]
        cv2.line(road, *ends, (235,) * 3, round(1 + 2 * near), cv2.LINE_AA)
    return road


def stamped(picture):
    image = Image.fromarray(picture)
    ImageDraw.Draw(image).text((8, 4), "2027-01-05 12:00:00", "white", ImageFont.load_default(22))
    return np.asarray(image)


def grey(levels):
    return np.dstack([levels.astype(np.uint8)] * 3)


DRY = {
    "soft text": soft_text,
    "stars": stars,
    "gradient": lambda: grey(np.linspace(np.full(320, 120), 255, 240)),
    "plain grey": lambda: grey(np.full((240, 320), 200)),
    "stamp on grey": lambda: stamped(grey(np.full((240, 320), 150))),
    "grey subject": lambda: grey(data.moon()),
    "lane markings": lane_markings,
    "one row": lambda: cv2.resize(photo(240, 320), (24, 1), interpolation=cv2.INTER_AREA),
    "one pixel": lambda: grey(np.full((1, 1), 180)),
}


@pytest.mark.parametrize("kind", DRY)
def test_a_dry_picture_comes_back_unharmed(derainer, kind):
    picture = DRY[kind]()
    assert psnr(derainer(picture), picture) > 38


def test_large_rain_is_cleared_as_small_rain_is(derainer):
    def gain(zoom):
        rainy, clean = (
            cv2.resize(p, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
            for p in (rainy_photo(150, 200), photo(150, 200))
        )
        return psnr(derainer(rainy, keep_mist=True), clean) - psnr(rainy, clean)

    assert gain(4) > 0.6 * gain(1)


def test_fog_behind_a_clear_foreground_is_found(derainer):
    clean = photo(480, 700)
    opacity = np.linspace(0.8, -0.15, 480).clip(0)[:, None, None]
    foggy = np.rint(clean * (1 - opacity) + 215 * opacity).astype(np.uint8)
    assert psnr(derainer(foggy), clean) > psnr(foggy, clean) + 5


@pytest.mark.parametrize("area", [np.s_[450:], np.s_[260:, :200]], ids=["bar", "object"])
def test_something_dark_does_not_change_how_the_rest_is_cleared(derainer, area):
    misty = with_mist(photo(480, 700))
    covered = misty.copy()
    covered[area] = 10
    assert psnr(derainer(covered)[:230], derainer(misty)[:230]) > 34


@pytest.mark.parametrize("speed", [12, 200], ids=["slowly", "at once"])
def test_the_background_of_a_video_stays_as_it_was_when_something_enters(derainer, speed):
    frames = [with_mist(photo(180, 280)) for _ in range(24)]
    for number, frame in enumerate(frames[4:], 1):
        frame[90:, : min(speed * number, 150)] = 10
    levels = [result[:70].mean() for result in derainer.frames(frames)]
    assert levels[0] < frames[0][:70].mean() - 10
    assert np.ptp(levels) < 1

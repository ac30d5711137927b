from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import invoke, largest_difference, photo, psnr, refusal, save, shown
from jddn_evaluation.pairs import find_pairs
from jddn_training.synthesis import backgrounds, graphics, lookalikes, streaks
from jddn_training.synthesis.presets import PRESETS, STREAK_AREAS, render


@settings(max_examples=300)
@given(st.integers(1, 90), st.integers(1, 90), st.sampled_from(list(PRESETS)), st.integers(0, 9999))
def test_any_picture_can_be_rendered(height, width, preset, seed):
    rng = np.random.default_rng(seed)
    clean = backgrounds.regrade(
        rng, lookalikes.add_lookalike(rng, photo(height, width), broad=False)
    )
    if seed % 2:
        clean = graphics.graphic(rng, clean, broad=False)
    assert clean.shape == (height, width, 3)
    scene = render(rng, clean, PRESETS[preset], [photo(20, 30)[..., 0]])
    for picture in (scene.rainy, scene.clean, scene.streakless):
        assert (picture.shape, picture.dtype) == (clean.shape, np.uint8)


def test_the_mix_has_dry_light_heavy_and_misty_pictures():
    rng = np.random.default_rng(0)
    scenes = [render(rng, photo(96, 96, n), PRESETS["mixed"]) for n in range(200)]
    rain = np.array([psnr(scene.rainy, scene.streakless) for scene in scenes])
    assert 10 < (rain > 100).sum() < 50
    assert (rain < 23).sum() > 15
    assert ((rain > 32) & (rain < 100)).sum() > 15
    assert 30 < sum(scene.misty for scene in scenes) < 70


@pytest.mark.parametrize("angle", [-0.5, 0.5])
def test_every_kind_of_streak_leans_with_the_wind(angle):
    rng, size = np.random.default_rng(0), (128, 128)
    for layer in (
        streaks.drawn(rng, size, angle, width=2, length=30, cover=0.1),
        streaks.curtain(rng, size, angle, width=2, length=30),
        streaks.near(rng, size, angle, width=4, length=60, count=8),
    ):
        down, across = np.gradient(layer)
        lean = -np.arctan2(2 * (down * across).sum(), (across**2 - down**2).sum()) / 2
        assert lean == pytest.approx(angle, abs=0.15)


def test_the_seed_decides_the_set(pairs):
    def contents(name, seed):
        invoke("jddn-synth", pairs / "clean", "-o", name, "--count", 11, "--seed", seed)
        return [pair.rainy.read_bytes() for pair in find_pairs(Path(name))]

    first = contents("a", 1)
    assert len(first) == 11
    assert first == contents("b", 1) != contents("c", 2)
    assert "not empty" in refusal("jddn-synth", pairs / "clean", "-o", "a", "--count", 1)


@pytest.mark.parametrize(("low", "high"), STREAK_AREAS)
def test_smrnet_streaks_keep_to_their_areas(low, high):
    rng = np.random.default_rng(0)
    areas = [len(streaks.streak_of_area(rng, low, high).nonzero()[0]) for _ in range(300)]
    assert low < min(areas) < max(areas) <= high


def test_the_saved_targets_rebuild_the_rainy_picture():
    save("in/a.png", photo() // 3)
    save("depth/a.png", np.tile(np.arange(64, dtype=np.uint8), (48, 1)))
    invoke(
        "jddn-synth", "in", "-o", "out", "--count", 1, "--preset", "smrnet-veil", "--depth", "depth"
    )
    stored = {folder.name: shown(folder / "00001.png") / 255 for folder in Path("out").iterdir()}
    rain = sum(layer for name, layer in stored.items() if name.startswith("streaks-"))
    alpha = stored["transmission"]
    rebuilt = alpha * (stored["clean"] + rain) + (1 - alpha) * stored["light"]
    assert largest_difference(rebuilt.clip(0, 1), stored["rainy"]) < 3 / 255
    assert (np.diff(alpha, axis=1) <= 0).all()


def test_every_bad_file_is_named_before_the_first_pair():
    for n in range(40):
        save(f"in/{n:02}.png"), save(f"disparity/{n:02}.png", photo() * (n != 20))
    Path("in/30.png").write_text("not a picture")
    Path("in/39.png").write_bytes(Path("in/39.png").read_bytes()[:2000])
    line = refusal("jddn-synth", "in", "-o", "out", "--count", 40, "--disparity", "disparity")
    assert [f"{n}.png" in line for n in (20, 30, 39, 10)] == [True, True, True, False]
    assert "zero everywhere" in line
    assert not Path("out").exists()


def test_views_are_turned_unless_that_makes_ripples_look_like_rain():
    def upright_share(picture):
        rng = np.random.default_rng(0)
        views = [backgrounds.close_view(rng, picture, 48).astype(int) for _ in range(100)]
        changes = [[np.abs(np.diff(view, axis=axis)).mean() for axis in (0, 1)] for view in views]
        return np.mean([across > down for down, across in changes])

    levels = np.random.default_rng(0).integers(256, size=(96, 1, 1), dtype=np.uint8)
    ripples = np.tile(levels, (1, 96, 3))
    assert upright_share(ripples) == 0
    assert 0.5 < upright_share(ripples.swapaxes(0, 1).copy()) < 0.9


def test_no_drop_in_a_small_view_is_as_wide_as_a_pillar(monkeypatch):
    widths = []

    def record(rng, size, angle, width, *_):
        widths.append(width)
        return np.zeros(size, np.float32)

    for kind in ("drawn", "bars", "near", "curtain"):
        monkeypatch.setattr(streaks, kind, record)
    rng = np.random.default_rng(0)
    for _ in range(300):
        render(rng, photo(45, 45), PRESETS["rain"])
    assert max(widths) == 5

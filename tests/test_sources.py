import pickle
from contextlib import closing
from dataclasses import replace
from itertools import islice
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from torch.nn import functional as F

from helpers import photo, psnr, rainy_photo, save, shown, with_rain
from jddn_training import loader, networks, recipe
from jddn_training.batch import FIELDS, Crop, as_floats
from jddn_training.distributed import World
from jddn_training.objectives import objective_for
from jddn_training.objectives.hard_negatives import HardNegatives
from jddn_training.sources import TrainingData
from jddn_training.sources.cache import PictureCache
from jddn_training.sources.pairs import rain_between
from jddn_training.synthesis.presets import PRESETS, render
from jddn_training.synthesis.scene import Scene


def first_batch(data, phase, objective):
    with closing(World(workers=0)) as world:
        return as_floats(next(loader.batches(data, phase, objective, [0], world)))


def data_of(root, **source):
    return TrainingData(recipe.load_recipe("jddn-fast", {"sources": {"only": source}}), Path(root))


def draws(data, count, side=32):
    rng = np.random.default_rng(0)
    return [data.sources["only"].draw(rng, side, False) for _ in range(count)]


def test_one_background_never_lands_on_both_sides(tiny_recipe):
    for n in range(60):
        save(f"rainy/{n}.png", rainy_photo(seed=n)), save(f"clean/{n}.png", photo(seed=n % 20))
    data = TrainingData(recipe.load_recipe(str(tiny_recipe), {}), Path())
    aside = {scene.clean.tobytes() for scene in data.validation_sets()["pairs"]}
    trained = {photo(seed=int(file.stem) % 20).tobytes() for file in data.examples}
    assert (len(aside), len(trained), aside & trained) == (2, 18, set())


def test_grey_rain_stays_grey_where_a_channel_clipped():
    clean = np.array([[[250, 100, 200], [10, 20, 30]]], np.uint8)
    rainy = np.array([[[255, 180, 255], [20, 40, 60]]], np.uint8)
    assert rain_between(rainy, clean).tolist() == [[[80, 80, 80], [10, 20, 30]]]


def test_jpeg_touches_only_the_rainy_side(pairs):
    def drawn(jpeg):
        plan = recipe.load_recipe("jddn-fast", {"sources": {"pairs": {"jpeg": jpeg}}})
        return TrainingData(plan, pairs).sources["pairs"].draw(np.random.default_rng(0), 32, False)

    plain, compressed = drawn(0), drawn(1)
    assert np.array_equal(compressed.clean, plain.clean)
    assert 25 < psnr(compressed.rainy, plain.rainy) < 60


@pytest.mark.parametrize("seed", range(4))
def test_the_window_says_where_the_patch_lies(seed):
    y, x = np.mgrid[:150, :250].astype(np.uint8)
    picture = np.dstack([y, x, x])
    scene = Scene(picture, picture)
    crop = Crop.draw(np.random.default_rng(seed), scene, 32)
    fields = {name: torch.tensor(field(scene, crop))[None] for name, field in FIELDS.items()}
    batch = as_floats(fields)
    grid = F.affine_grid(batch["window"], batch["rainy"].shape, align_corners=False)
    seen = F.grid_sample(batch["rainy_overview"], grid, "bilinear", "border", False)
    assert (seen - batch["rainy"]).abs().max() < 1.5 / 255


def test_the_frames_of_a_clip_stay_on_one_side():
    for clip in range(12):
        wide = photo(48, 70, seed=clip)
        for n in range(5):
            frame = cv2.add(wide[:, :64], (2 * n,) * 3)
            save(f"rainy/{clip}-{n}.png", with_rain(frame)), save(f"clean/{clip}-{n}.png", frame)
    trained = [path.stem.partition("-")[0] for path in data_of(".").examples]
    assert (len(set(trained)), len(trained)) == (10, 50)


def test_of_a_fixed_camera_the_last_frames_are_kept_aside():
    for n in range(20):
        frame = photo()
        frame[0, 0] = n
        save(f"rainy/{n:02}.png", with_rain(frame, n)), save(f"clean/{n:02}.png", frame)
    assert [int(path.stem) for path in data_of(".").examples] == list(range(18))


def test_a_remix_keeps_the_rain_and_changes_the_background():
    for n in range(4):
        clean = photo(seed=n) // 2
        save(f"rainy/{n}.png", clean + np.uint8(30)), save(f"clean/{n}.png", clean)
        save(f"more/{n}.png", np.full((48, 64, 3), 20 + 10 * n, np.uint8))
    scenes = draws(data_of(".", remix=1, backgrounds="more"), 40)
    assert all(np.array_equal(s.rainy, cv2.add(s.clean, (30,) * 3)) for s in scenes)
    levels = [s.clean.max() for s in scenes if not np.ptp(s.clean, (0, 1)).any()]
    assert 8 < len(levels) < 32


@pytest.mark.parametrize("clear_air", [False, True])
def test_clear_air_says_that_there_is_no_mist(pairs, clear_air):
    (scene,) = draws(data_of(pairs, clear_air=clear_air), 1)
    assert (FIELDS["mist_known"](scene, None), FIELDS["misty"](scene, None)) == (clear_air, 0)


@pytest.mark.parametrize(("preset", "misty"), [("rain", 0), ("downpour", 1), ("smrnet-veil", 1)])
def test_the_mist_label_survives_a_copy(preset, misty):
    scene = render(np.random.default_rng(0), photo(), PRESETS[preset]).map(np.copy)
    assert FIELDS["misty"](scene, None) == misty


def test_a_twin_is_trained_against_the_minimum_of_both():
    for n in range(3):
        left, right = (np.full((40, 40, 3), 40 * (n + 1), np.uint8) for _ in range(2))
        left[:, 5], right[:, 30] = 200, 200
        save(f"{n}.png", np.hstack([left, right]))
    data = data_of(".", twins=True)
    assert all(not np.ptp(s.clean, (0, 1)).any() for s in draws(data, 10))
    rainy_columns = [s.rainy[0, :, 0].argmax() for s in data.validation_sets()["only"]]
    assert (rainy_columns, len(data.examples)) == ([5, 30], 2)


def test_enlarging_widens_the_streaks():
    for n in range(3):
        clean = np.full((150, 150, 3), 40 * (n + 1), np.uint8)
        (
            save(f"clean/{n}.png", clean),
            save(f"rainy/{n}.png", clean + np.uint8(100) * (np.arange(150) % 10 == 0)[:, None]),
        )

    def streaks_across(enlarge):
        phase = recipe.Phase(part="local", patch=144, enlarge=enlarge)
        objective = objective_for(networks.build("jddn-fast", {}), "local")
        batch = first_batch(data_of("."), phase, objective)
        wet = (batch["rainy"] - batch["streakless"])[:, 0, 0] > 0.15
        return (wet[:, 1:] & ~wet[:, :-1]).sum(1)

    assert streaks_across(0).min() >= 13
    assert 3 <= streaks_across(1).min() <= streaks_across(1).max() <= 11


def test_dry_views_favour_the_photos_that_look_like_rain(monkeypatch):
    monkeypatch.setitem(PRESETS, "dry", replace(PRESETS["dry"], lookalikes=0, graphics=0))
    for n in range(11):
        reeds = np.uint8(60) * (np.arange(64) % 6 == 0)[:, None] * (n == 5)
        save(f"{n}.png", np.full((64, 64, 3), 20 + 15 * n, np.uint8) + reeds)
    contrasts = [scene.clean[..., 1].std() for scene in draws(data_of(".", preset="dry"), 100)]
    assert np.mean(np.greater(contrasts, 8)) > 0.35  # by chance, one in nine


def test_no_photos_are_searched_for_a_view_that_is_painted_over(monkeypatch, pairs):
    monkeypatch.setitem(PRESETS, "dry", replace(PRESETS["dry"], graphics=1))
    data, reads = data_of(pairs / "clean", preset="dry"), []
    read = PictureCache.read
    monkeypatch.setattr(PictureCache, "read", lambda *args: reads.append(args) or read(*args))
    assert len(draws(data, 10)) == len(reads) == 10


def test_thumbnails_and_tight_crops_are_trained_on_as_dry(pairs):
    phase = recipe.Phase(part="local", patch=64, batch=4, tiny=True)
    objective = objective_for(networks.build("jddn-fast", {}), "local")
    with closing(World(workers=0)) as world:
        batches = list(islice(loader.batches(data_of(pairs), phase, objective, [0], world), 160))
    dry = [torch.equal(batch["rainy"], batch["streakless"]) for batch in batches]
    assert dry == [batch["rainy"].shape[1] <= 48 for batch in batches]
    assert sum(dry) == 10 + 20
    smallest = min(batches, key=lambda batch: batch["rainy"].shape[1])
    assert smallest["rainy"].shape[1] == objective.network.tile_alignment == 8
    assert objective(as_floats(smallest)).isfinite()


def test_the_most_harmed_patch_comes_again():
    patches = torch.zeros(48, 3, 16, 16)
    patches[7] = 0.5
    kept = HardNegatives(patches, 24)
    assert len(kept.draw(48)) == 0
    kept.update(patches, torch.ones(48) + 5 * (torch.arange(48) == 7))
    assert kept.draw(48).mean((1, 2, 3)).tolist() == pytest.approx([0.48, 0.48], abs=0.085)


def test_only_harmed_dry_patches_are_added_to_a_batch():
    network = networks.build("jddn-fast", {"mist": False})
    torch.nn.init.constant_(network.rain_part.head.bias, 0.1)
    sizes = []
    network.rain_part.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    objective, rainy = objective_for(network, "local", 0.25), torch.full((20, 3, 16, 16), 0.5)
    for target in (rainy - 0.3, rainy - 0.3, rainy, rainy):
        objective({"rainy": rainy, "streakless": target})
    assert sizes == [20, 20, 20, 21]


def test_batches_are_reused_within_their_room():
    fresh = ({"number": torch.tensor(n)} for n in range(300))
    seen = [int(b["number"]) for b in loader.replayed(fresh, 4, 80, np.random.default_rng(0))]
    assert set(seen) == set(range(300))
    assert len(seen) == pytest.approx(4 * 300, rel=0.01)
    assert (np.maximum.accumulate(seen) - seen).max() == 9  # ten of eight bytes each


def test_loader_processes_share_one_cache(pairs):
    files = sorted(pairs.glob("clean/*"))
    cache = PictureCache(files, room=3 * 72 * 96 * 3 + 1)
    sent = ForkingPickler.dumps(cache)
    received = pickle.loads(sent)
    assert len(sent) < 72 * 96 * 3
    assert all(np.array_equal(received.read(path), shown(path)) for path in files)
    cache.pixels.zero_()
    assert [received.read(path).any() for path in files] == [False] * 3 + [True] * 5

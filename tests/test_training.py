import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers import invoke, photo, psnr, rainy_photo, refusal, run, save, script, shown, wait_for
from jddn import JddnError
from jddn.models.catalog import find_checkpoint
from jddn_evaluation import metrics
from jddn_training import checkpoint, loader, losses, recipe
from jddn_training.sources import TrainingData, rain_between
from jddn_training.synthesis.scene import Scene


def progress(out):
    return torch.load(Path(out) / "last.pt", weights_only=True)["progress"]


@pytest.fixture
def arguments(pairs, tiny_recipe):
    return ["--recipe", tiny_recipe, "--data", pairs, "--out", "run"]


def test_train_export_run_removes_rain(tiny_onnx):
    clean, rainy = photo(100, 140, seed=50), rainy_photo(100, 140, seed=50)
    run(save("a.png", rainy), "--model", tiny_onnx)
    assert psnr(shown("derained/a.png"), clean) > psnr(rainy, clean) + 1.5


def test_curves_and_pictures_are_logged(tiny_run):
    tags = EventAccumulator(str(tiny_run)).Reload().Tags()
    assert {"loss/phase 1", "psnr/pairs"} <= set(tags["scalars"])
    assert tags["images"]


def test_budgets(arguments):
    invoke("jddn-train", *arguments, "--epochs", 4)
    assert progress("run")["patches"] == 4 * 7
    invoke("jddn-train", *arguments, "--out", "brief", "--minutes", 0.0001)
    assert checkpoint.load_network(Path("brief/best.pt")).architecture == "jddn-fast"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("how", [signal.SIGTERM, getattr(signal, "SIGKILL", None)])
def test_a_killed_run_resumes(arguments, how):
    arguments += ["--steps", "80"]
    with subprocess.Popen([script("jddn-train"), *arguments]) as process:
        wait_for(lambda: Path("run/last.pt").exists() and progress("run")["steps"])
        process.send_signal(how)
    stopped_at = progress("run")["steps"]
    assert f"Resuming at step {stopped_at}" in invoke("jddn-train", *arguments).stderr
    assert 0 < stopped_at < progress("run")["steps"] == 80


def test_a_different_run_is_refused_and_left_whole(arguments, pairs):
    invoke("jddn-train", *arguments)
    before = Path("run/best.pt").read_bytes()
    shutil.copytree(pairs, "other")
    save("other/rainy/9.png"), save("other/clean/9.png")
    for change, cause in (
        ("--steps 9", "budget"),
        ("--data other", "data"),
        ("--set mist=false", "settings"),
    ):
        assert f"other {cause}" in refusal("jddn-train", *arguments, *change.split())
    invoke("jddn-train", *arguments)
    assert Path("run/best.pt").read_bytes() == before


def test_fine_tuning_starts_from_a_shipped_model(pairs):
    invoke("jddn-train", "--init", "default", "--data", pairs, "--out", "run", "--steps", 2)
    before = checkpoint.read(find_checkpoint("default"))["weights"]
    after = checkpoint.read(Path("run/best.pt"))["weights"]
    assert 0 < max((after[name] - weight).abs().max() for name, weight in before.items()) < 0.01


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("--arch resnet", "unknown architecture"),
        ("--set depth=3", "depth"),
        ("--set mist=maybe", "KEY=JSON"),
        ("--init default", "do not fit"),
        ("--recipe absent", "neither a file nor"),
        ("--data .", "no pairs"),
        ("--steps 1 --epochs 1", "only one"),
    ],
)
def test_mistakes_get_one_line(arguments, change, cause):
    assert cause in refusal("jddn-train", *arguments, *change.split())


def test_one_background_never_lands_on_both_sides(tiny_recipe):
    for n in range(60):
        save(f"rainy/{n}.png", rainy_photo(seed=n)), save(f"clean/{n}.png", photo(seed=n % 20))
    data = TrainingData(recipe.load_recipe(str(tiny_recipe), {}), Path())
    aside = {scene.clean.tobytes() for scene in data.validation_sets()["pairs"]}
    trained = {photo(seed=int(file.stem) % 20).tobytes() for file in data.files}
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
    fields = loader._sample(np.random.default_rng(seed), Scene(picture, picture), 32, False)
    batch = loader.Batch._make(torch.tensor(f)[None] for f in fields).on(torch.device("cpu"))
    grid = torch.nn.functional.affine_grid(batch.window, batch.rainy.shape, align_corners=False)
    seen = torch.nn.functional.grid_sample(batch.rainy_overview, grid, "bilinear", "border", False)
    assert (seen - batch.rainy).abs().max() < 1.5 / 255


def test_the_ssim_loss_is_the_ssim_metric():
    tensors = (torch.tensor(p).permute(2, 0, 1)[None] / 255 for p in (rainy_photo(), photo()))
    expected = metrics.ssim(rainy_photo() * 1.0, photo() * 1.0)
    assert losses.ssim(*tensors).item() == pytest.approx(expected, abs=1e-4)


def test_shipped_recipes_load_and_jddns_is_the_papers():
    recipes = {path.stem: recipe.load_recipe(path.stem, {}) for path in recipe.FOLDER.iterdir()}
    paper = recipes["jddn"].phases[-1]
    assert (paper.patch, paper.batch, paper.rate, recipes["jddn"].budget.epochs) == (
        100,
        12,
        1e-3,
        250,
    )


def test_training_on_dry_photos(pairs, tiny_recipe):
    Path("r.toml").write_text('sources.photos = { preset = "mixed" }' + tiny_recipe.read_text())
    assert (
        "photos"
        in invoke(
            "jddn-train", "--recipe", "r.toml", "--data", pairs / "clean", "--out", "run"
        ).stderr
    )


def test_foreign_and_future_checkpoints_are_refused():
    torch.save({"state_dict": {}}, "foreign.pt")
    torch.save({"format_version": 99}, "future.pt")
    for name, cause in (("foreign.pt", "not a checkpoint"), ("future.pt", "newer")):
        with pytest.raises(JddnError, match=cause):
            checkpoint.read(Path(name))


def test_two_processes_train_under_torchrun(arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [
        script("torchrun"),
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    loopback = {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1), "CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(
        [*launcher, "--no-python", script("jddn-train"), *arguments],
        env=os.environ | loopback,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Finished") == 1
    assert (progress("run")["steps"], progress("run")["patches"]) == (6, 6 * 4 * 2)

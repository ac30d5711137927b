import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers import invoke, photo, psnr, rainy_photo, refusal, run, save, script, shown, wait_for
from jddn import JddnError
from jddn.models.catalog import find_checkpoint
from jddn_evaluation import metrics
from jddn_training import checkpoint, networks, recipe
from jddn_training.objectives import losses
from jddn_training.optimizers import make_optimizers


def progress(out):
    return torch.load(Path(out) / "last.pt", weights_only=True)["progress"]


def has_loader_process(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return any("spawn_main" in str(child.cmdline()) for child in psutil.Process(pid).children())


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


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("how", "steps"), [(signal.SIGINT, 1), (signal.SIGTERM, 1), (signal.SIGTERM, 0)]
)
def test_a_signal_to_the_loader_processes_too_saves_the_run(arguments, how, steps):
    command = [script("jddn-train"), *arguments, "--steps", "100000", "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        wait_for(lambda: has_loader_process(process.pid))
        if steps:
            log = EventAccumulator("run")
            wait_for(lambda: "loss/phase 1" in log.Reload().Tags()["scalars"])
        os.killpg(process.pid, how)
        messages = process.communicate(timeout=100)[1]
    assert (process.returncode, "Traceback" in messages) == (130, False), messages
    assert progress("run")["steps"] >= steps


def test_every_unreadable_picture_is_named_before_the_first_step(arguments, pairs):
    shutil.copytree(pairs, "data")
    Path("data/rainy/1.png").write_text("not a picture")
    Path("data/clean/5.png").write_bytes(Path("data/clean/5.png").read_bytes()[:2000])
    line = refusal("jddn-train", *arguments, "--data", "data")
    assert [f"{name}.png" in line for name in "152"] == [True, True, False]
    assert not Path("run").exists()


def test_a_resume_notices_replaced_targets(arguments, pairs):
    shutil.copytree(pairs, "data")
    invoke("jddn-train", *arguments, "--data", "data")
    save("data/clean/3.png", 255 - shown("data/clean/3.png"))
    assert "other data" in refusal("jddn-train", *arguments, "--data", "data")


@pytest.mark.parametrize(
    ("phase", "options", "cause"),
    [
        ("pretraining = true", "--init default", "only pre-training"),
        ('part = "whole"', "", "do not say what is mist"),
        ('part = "whole"', "--set mist=false", "trains nothing"),
    ],
)
def test_a_recipe_that_would_train_nothing_is_refused(pairs, tiny_recipe, phase, options, cause):
    Path("r.toml").write_text(tiny_recipe.read_text() + phase)
    arguments = ["--recipe", "r.toml", "--data", pairs, "--out", "run", *options.split()]
    assert cause in refusal("jddn-train", *arguments)


@pytest.mark.parametrize(("part", "changed"), [("local", "rain_part"), ("whole", "whole_part")])
def test_a_phase_trains_its_own_part_alone(pairs, tiny_recipe, tiny_run, part, changed):
    source = 'sources.photos = { preset = "mist" }'
    Path("r.toml").write_text(f'{source}{tiny_recipe.read_text()}part = "{part}"')
    start = tiny_run / "best.pt"
    invoke(
        "jddn-train",
        "--recipe",
        "r.toml",
        "--init",
        start,
        "--data",
        pairs / "clean",
        "--out",
        "run",
    )
    before, after = (checkpoint.read(path)["weights"] for path in (start, Path("run/best.pt")))
    assert {n.partition(".")[0] for n in before if not torch.equal(before[n], after[n])} == {
        changed
    }


def test_muon_takes_the_hidden_kernels_and_adam_the_rest():
    parameters = dict(networks.build("jddn-fast", {}).named_parameters())
    optimizers = make_optimizers(parameters, recipe.Phase(rate=0.01), torch.float32)
    names = {parameter: name for name, parameter in parameters.items()}
    adam, muon = ({names[p] for g in o.param_groups for p in g["params"]} for o in optimizers)
    assert (adam | muon, adam & muon) == (set(parameters), set())
    assert {"rain_part.stem.weight", "rain_part.head.weight", "rain_part.down.0.bias"} < adam
    assert {"rain_part.down.0.weight", "rain_part.encode.0.0.first.weight"} < muon
    assert [o.param_groups[0]["peak"] for o in optimizers] == pytest.approx([0.002, 0.01])


def test_a_deeper_network_starts_where_the_recipes_checkpoint_is(tiny_run):
    content = checkpoint.read(tiny_run / "best.pt")
    more = {"widths": [8, 8, 8, 8], "blocks_down": [1, 0, 0, 1], "blocks_up": [2, 1, 1, 1]}
    deeper = networks.build("jddn-fast", content["settings"] | more)
    checkpoint.load_matching_layers(deeper, content)
    image = torch.rand(1, 3, 32, 32)
    assert torch.equal(
        deeper(image)["clean"], checkpoint.load_network(tiny_run / "best.pt")(image)["clean"]
    )


@pytest.mark.parametrize(("rate", "verdict"), [(0.003, "They beat"), (1e-30, "They do not beat")])
def test_fine_tuning_compares_with_the_start(arguments, tiny_recipe, rate, verdict):
    invoke("jddn-train", *arguments, "--out", "first", "--steps", 30)
    Path("r.toml").write_text(f"{tiny_recipe.read_text()}rate = {rate}")
    options = ("--recipe", "r.toml", "--init", "first/best.pt", "--steps", 60)
    messages = invoke("jddn-train", *arguments, *options).stderr
    assert f"before training: {progress('first')['best_score']:.2f} dB" in messages
    assert verdict in messages
    assert "about 60 steps, too few" in messages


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

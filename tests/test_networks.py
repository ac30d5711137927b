from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from helpers import invoke, largest_difference, psnr, rainy_photo, with_mist
from jddn import Derainer
from jddn.inference import providers
from jddn_export.rewrite import rewritten
from jddn_training import checkpoint, networks
from jddn_training.networks.blocks import brightest_pixel
from jddn_training.objectives import objective_for
from jddn_training.recipe import load_recipe
from jddn_training.sources import TrainingData
from test_providers import operators_without_cuda_kernel
from test_sources import first_batch

SMALL_SMRNET = {"width": 8, "dense_layers": 2}
VARIANTS = [
    *(
        ("jddn", {"width": 8, "mcb_width": 8} | ablation)
        for ablation in ({}, {"mcb": False}, {"scattering": False}, {"lstm": False})
    ),
    *(("smrnet", SMALL_SMRNET | {"modules": count}) for count in range(4)),
    ("jddn-fast", {"widths": [8, 8, 8], "mist": False, "colour_cues": True}),
    ("jddn-fast", {"cell": 4, "widths": [8, 8, 8], "mist": False, "one_map": True}),
    ("smrnet-veil", SMALL_SMRNET),
    ("smrnet-veil", SMALL_SMRNET | {"modules": 0}),
]


def stirred(architecture, settings):
    """With noise on its weights, so that the zero-initialised layers do something."""
    torch.manual_seed(0)
    network = networks.build(architecture, settings).requires_grad_(False)
    for parameter in network.parameters():
        parameter += 0.01 * torch.randn_like(parameter)
    return network


@pytest.mark.parametrize(("architecture", "settings"), VARIANTS)
def test_starts_at_the_identity_and_survives_the_rewrite(architecture, settings):
    image = torch.rand(2, 3, 19, 23)
    assert torch.allclose(networks.build(architecture, settings)(image)["clean"], image, atol=1e-6)
    network = stirred(architecture, settings)
    assert set(network(image)) == {"clean", *network.layers}
    assert torch.allclose(rewritten(network)(image)["clean"], network(image)["clean"], atol=1e-5)


@pytest.mark.parametrize(("architecture", "settings"), VARIANTS)
def test_every_weight_is_trained(pairs, architecture, settings):
    invoke("jddn-synth", pairs / "clean", "-o", "data", "--count", 3, "--preset", "smrnet-veil")
    Path("r.toml").write_text(
        'architecture = "jddn"\nbudget.steps = 4\nvalidation = { times = 1, side = 16 }\n'
        "phases = [{ patch = 24, batch = 2 }]"
    )
    options = [f"--set={key}={str(value).lower()}" for key, value in settings.items()]
    invoke(
        "jddn-train",
        "--recipe",
        "r.toml",
        "--arch",
        architecture,
        *options,
        "--data",
        "data",
        "--out",
        "run",
    )
    torch.manual_seed(0)
    start = networks.build(architecture, settings).state_dict()
    trained = checkpoint.read(Path("run/best.pt"))["weights"]
    assert not [name for name, weight in trained.items() if torch.equal(weight, start[name])]


@pytest.mark.parametrize("share", [0, 1])
def test_known_light_chooses_the_light_that_the_veil_trains_with(pairs, share):
    invoke("jddn-synth", pairs / "clean", "-o", "data", "--count", 3, "--preset", "smrnet-veil")
    plan = load_recipe("small-batch", {})
    network = stirred("smrnet-veil", SMALL_SMRNET | {"known_light": share})
    data = TrainingData(plan, Path("data"))
    objective = objective_for(network, "all")
    batch = first_batch(data, plan.phases[-1], objective)
    darker = batch | {"light": batch["light"] / 2}
    assert (objective(batch) != objective(darker)) == bool(share)


def test_smrnet_says_when_pairs_have_no_layers(pairs):
    options = ("--recipe", "small-batch", "--arch", "smrnet", "--steps", 1)
    result = invoke("jddn-train", *options, "--data", pairs, "--out", "run")
    assert "only the background loss" in result.stderr


@pytest.mark.parametrize(("architecture", "thousands"), [("jddn", 1665), ("jddn-fast", 50)])
def test_multiply_adds_per_pixel(architecture, thousands):
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        networks.build(architecture, {})(torch.empty(1, 3, 480, 640))
    assert counter.get_total_flops() / 2 / (480 * 640) == pytest.approx(thousands * 1000, rel=0.05)


def test_the_light_is_the_brightest_rain_pixel():
    picture = torch.tensor([[1.0, 0.6, 0.2], [1.0, 0.7, 0.2], [1.0, 0.8, 0.2]]).view(1, 3, 1, 3)
    wet = torch.tensor([False, True, True]).view(1, 1, 1, 3)
    assert brightest_pixel(picture).flatten().tolist() == [1, 1, 1]
    assert brightest_pixel(picture, among=wet).flatten().tolist() == pytest.approx([0.6, 0.7, 0.8])


@pytest.mark.parametrize(("architecture", "settings"), [VARIANTS[0], VARIANTS[-2]])
def test_the_papers_networks_pass_through_the_toolchain(pairs, monkeypatch, architecture, settings):
    import onnx

    checkpoint.save(Path("a.pt"), stirred(architecture, settings))
    invoke("jddn-export", "--ckpt", "a.pt")
    image = with_mist(rainy_photo(40, 700))
    derainer = Derainer("a.onnx")
    whole = derainer(image)
    assert largest_difference(derainer.layers(image).clean, whole) <= 1
    assert not np.array_equal(derainer(image, keep_mist=True), whole)
    for precision in ("int8", "fp16"):
        invoke(
            "jddn-calibrate", "a.onnx", "--precision", precision, "--images", pairs, "--max-loss", 1
        )
        assert psnr(Derainer(f"a.{precision}.onnx").layers(image).clean, whole) > 35
    monkeypatch.setattr(providers, "_CPU_TILE_SIDE", 1)
    wide = np.tile(image[:, :600], (13, 1, 1))
    assert psnr(Derainer("a.onnx")(wide), derainer(wide)) > 50
    assert not operators_without_cuda_kernel(onnx.load("a.onnx"))

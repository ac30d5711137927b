"""The temporal network through every command, from jddn-synth to jddn-eval."""

import json
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import torch

from helpers import invoke, photo, psnr, refusal, save, shown
from jddn import Derainer
from jddn.graph import read_info
from jddn.models import catalog
from jddn_training import checkpoint
from jddn_training.batch import flows_of
from jddn_training.objectives.temporal import TemporalObjective
from jddn_training.recipe import SourceSettings
from jddn_training.sources.cache import PictureCache
from jddn_training.sources.clips import RenderedClipSource
from test_providers import operators_without_cuda_kernel
from test_temporal import pan, rained_on, write_video

TINY = """
architecture = "jddn-temporal"
budget = { steps = 25 }
settings = { widths = [8, 8], blocks_down = [1, 0], blocks_up = [0, 1] }
sources = { frames = { clips = true } }
validation = { times = 1, pictures = 1 }
phases = [{ patch = 48, batch = 2, rate = 0.03 }]
"""


def save_frames(folder, frames):
    for number, frame in enumerate(frames):
        save(f"{folder}/{number}.png", frame)  # not padded, so 10 must sort after 9


def test_a_fixed_cameras_rain_becomes_a_model():
    write_video("yard.avi", rained_on(pan(22, 0, 64, 80)))
    assert "Wrote 14 pairs" in invoke("jddn-synth", "yard.avi", "--fixed-camera", "-o", "p").stderr
    Path("tiny.toml").write_text(TINY)
    invoke("jddn-train", "--recipe", "tiny.toml", "--data", "p", "--out", "run")
    invoke("jddn-export", "--ckpt", "run/best.pt", "-o", "a.onnx")
    assert read_info(Path("a.onnx").read_bytes()).neighbours == ("previous", "next")
    assert not operators_without_cuda_kernel(onnx.load("a.onnx"))
    for precision, images in (("int8", "p"), ("fp16", "p/rainy")):
        invoke("jddn-calibrate", "a.onnx", "--precision", precision, "--images", images)
    models = ("--model", "a.onnx", "--model", "a.int8.onnx", "--model", "a.fp16.onnx")
    report = json.loads(
        invoke("jddn-eval", "p", "--frames", "--keep-mist", "--json", *models).stdout
    )
    before, *after = (scores["psnr"] for scores in report["mean"].values())
    assert min(after) > before + 1
    assert np.ptp(after) < 0.3


def test_the_median_has_no_rain_and_what_moves_is_kept():
    clean = [frame // 2 for frame in pan(20, 0)]
    for n, frame in enumerate(clean):
        cv2.circle(frame, (8 * n, 30), 7, (250,) * 3, -1)
        cv2.rectangle(frame, (150 - 6 * n, 90), (170 - 6 * n, 100), (0,) * 3, -1)
    save_frames("frames", rained_on(clean))
    invoke("jddn-synth", "frames", "--fixed-camera", "-o", "p", "--count", 5)
    rainy, target = (shown(f"p/{side}/001/00005.png") for side in ("rainy", "clean"))
    truth = clean[8]
    assert psnr(target[50:75], truth[50:75]) > psnr(rainy[50:75], truth[50:75]) + 6
    moving = (truth == 250).all(2) | (truth == 0).all(2)
    assert np.array_equal(target[moving], rainy[moving])


@pytest.mark.parametrize(("count", "speed", "cause"), [(22, 1, "camera moves"), (15, 0, "fewer")])
def test_other_footage_is_refused(count, speed, cause):
    write_video("a.avi", rained_on(pan(count, speed)))
    assert cause in refusal("jddn-synth", "a.avi", "--fixed-camera", "-o", "p")
    assert not Path("p").exists()


def test_a_temporal_network_refuses_plain_pairs(pairs):
    Path("a.toml").write_text(TINY.replace("clips = true", ""))
    options = ("--recipe", "a.toml", "--data", pairs, "--out", "run")
    assert "clips = true" in refusal("jddn-train", *options)


def test_rendered_clips_have_rain_dry_spells_repeats_and_cuts():
    save("photos/a.png", photo(200, 200)), save("photos/b.png", photo(200, 200, 1))
    write_video("dry.avi", pan(8))
    settings = SourceSettings(folder="photos", clips=True, preset="mixed", footage=["dry.avi"])
    source = RenderedClipSource(Path(), settings)
    source.split(PictureCache(source.files), set())
    rng = np.random.default_rng(0)
    scenes = [source.draw(rng, 64, False) for _ in range(50)]
    assert {(scene.rainy.shape, scene.clean.shape) for scene in scenes} == {((64, 64, 6),) * 2}
    assert 1 <= sum(np.array_equal(scene.rainy, scene.clean) for scene in scenes) <= 15
    assert any(np.array_equal(s.rainy[..., 2], s.rainy[..., 3]) for s in scenes)
    assert any(np.isnan(flows_of(scene.rainy)[:, 0]).any() for scene in scenes)


def test_training_unrolls_a_clip_as_the_runtime_does():
    frames = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in rained_on(pan(5))]
    first, *results, _ = Derainer("fast", "cpu", "fp32").frames(frames, keep_mist=True)
    rainy = torch.tensor(np.array(frames))[None] / 255
    batch = {
        "rainy": rainy,
        "clean": rainy,
        "flows": torch.tensor(flows_of(np.dstack(frames)))[None],
    }
    network = checkpoint.load_network(catalog.find_checkpoint("fast-video"))
    with torch.no_grad():
        trained = TemporalObjective(network, "all").unroll(
            batch, torch.tensor(first)[None, None] / 255
        )
    assert psnr(255 * np.vstack(trained[0].numpy()), np.vstack(results)) > 52


def test_videos_and_folders_of_frames_score_alike():
    clean = pan(11, 2, 48, 64)
    for side, frames in (("clean", clean), ("rainy", rained_on(clean))):
        save_frames(f"frames/{side}", frames)
        Path("videos").mkdir(exist_ok=True)
        write_video(f"videos/{side}/a.avi", frames)

    def mean(*arguments):
        return json.loads(invoke("jddn-eval", *arguments, "--json").stdout)["mean"]["default"]

    assert mean("videos", "--sheet", "s.png") == mean("frames", "--frames") != mean("frames")
    write_video("videos/clean/a.avi", clean[1:])
    assert "in length" in refusal("jddn-eval", "videos")

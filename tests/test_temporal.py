"""Video through the shipped temporal models."""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from helpers import ROOT, largest_difference, photo, psnr, shown, with_mist, with_rain
from jddn import Derainer, JddnError, model_path
from jddn.arrays import blend, luma_of
from jddn.inference import motion, providers
from jddn_evaluation.clips import read_clip


def pan(count=6, speed=3, height=128, width=160, seed=1):
    scene = photo(height, width + speed * count, seed)
    return [scene[:, n * speed :][:, :width].copy() for n in range(count)]


def rained_on(frames):
    return [blend(frame, with_rain(frame, seed), 0.6) for seed, frame in enumerate(frames)]


def write_video(path, frames):
    """Lossless, and read alike by OpenCV and PyAV."""
    Path(path).parent.mkdir(exist_ok=True)
    size = frames[0].shape[1::-1]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 25, size)
    for frame in frames:
        writer.write(frame[..., ::-1].copy())
    writer.release()


@pytest.fixture(scope="module", params=["default", "fast"])
def model(request):
    return Derainer(request.param, "cpu", threads=1)


def streakless(model, frames):
    return list(model.frames(frames, keep_mist=True))


@pytest.mark.parametrize("speed", [0, 4])
def test_neighbours_beat_frame_by_frame_and_flicker_less(model, speed):
    clean = pan(speed=speed)
    rainy = rained_on(clean)
    together, apart = streakless(model, rainy), [model(f, keep_mist=True) for f in rainy]
    assert psnr(np.vstack(together), np.vstack(clean)) > psnr(np.vstack(apart), np.vstack(clean))
    flicker = [np.diff(np.float32(r) - clean, axis=0).std() for r in (together, apart)]
    assert flicker[0] < flicker[1]


@pytest.mark.parametrize("copies", [2, 3])
def test_repeated_frames_are_all_cleaned(model, copies):
    clean = pan(4)
    rainy, clean = (np.repeat(clip, copies, 0) for clip in (rained_on(clean), clean))
    results = streakless(model, rainy)
    gains = [psnr(r, c) - psnr(b, c) for r, b, c in zip(results, rainy, clean, strict=True)]
    by_still_model = psnr(model(rainy[0], keep_mist=True), clean[0]) - psnr(rainy[0], clean[0])
    assert min(gains[:copies]) > max(1, by_still_model - 0.1)  # they have no neighbour to use
    assert min(gains[copies:]) > 4


def test_one_frame_and_a_frozen_picture_get_the_still_models_result(model):
    (frame,) = rained_on(pan(1))
    for count in (1, 4):
        for result in streakless(model, [frame] * count):
            assert np.array_equal(result, model(frame, keep_mist=True))


@pytest.mark.parametrize("speed", [0, 1])
def test_a_fixed_cameras_flow_is_zero_and_a_slow_pans_is_kept(speed):
    views = [motion.View.of(luma_of(f), 10**5) for f in rained_on(pan(2, speed))]
    across = motion.step_between(*views).forward[..., 0]
    assert np.median(across) == pytest.approx(-speed / 2, abs=0.15)
    assert ((across == 0).mean() > 0.8) == (speed == 0)


def test_nothing_crosses_a_cut(model):
    first, second = rained_on(pan(3)), rained_on([255 - frame for frame in pan(3, seed=5)])
    assert np.array_equal(
        streakless(model, first + second), streakless(model, first) + streakless(model, second)
    )


def test_dry_footage_is_left_alone(model):
    assert psnr(np.vstack(streakless(model, pan())), np.vstack(pan())) > 45


@pytest.mark.parametrize("raining", [False, True])
def test_a_fast_ball_a_blinking_light_and_a_clock_stay_whole(model, raining):
    clean = [frame // 2 for frame in pan(6, speed=0)]
    masks = np.zeros((3, 6, 128, 160), np.uint8)
    for n, (ball, light, clock) in enumerate(masks.swapaxes(0, 1)):
        cv2.circle(ball, (12 + 27 * n, 30), 6, 1, -1)
        cv2.circle(light, (130, 64), 5, n % 2, -1)
        cv2.putText(clock, f"0:{38 + n}", (8, 115), cv2.FONT_HERSHEY_SIMPLEX, 0.9, 1, 2)
        clean[n][(ball | light | clock) > 0] = 240
    results = np.array(streakless(model, rained_on(clean) if raining else clean))
    for mask in masks:
        assert results[mask > 0].mean() > 226


def test_mist_is_removed_as_in_stills(model):
    frames = [with_mist(frame) for frame in pan(3, 1, 300, 400)]
    for layers, frame in zip(model.frame_layers(frames), frames, strict=True):
        assert psnr(layers.clean, model(frame)) > 35
        assert abs(layers.mist.mean() - model.layers(frame).mist.mean()) < 4


def test_layers_show_the_streaks(model):
    clean = pan(3)
    rainy = rained_on(clean)
    _, layers, _ = model.frame_layers(rainy)
    added = (rainy[1] - clean[1].astype(float)).mean(2)
    assert np.corrcoef(layers.rain.ravel(), added.ravel())[0, 1] > 0.9


def test_results_are_one_frame_late_and_outlast_a_broken_source(derainer):
    frames, read = rained_on(pan(4)), []

    def source():
        buffer = np.empty_like(frames[0])
        for frame in frames:
            read.append(frame)
            buffer[:] = frame
            yield buffer
        raise JddnError("truncated")

    results = derainer.frames(source())
    for count, expected in enumerate(derainer.frames(frames), 1):
        result = next(results)
        assert np.array_equal(result, expected)
        assert len(read) <= count + 1
        result[:] = 0  # it is the caller's
    with pytest.raises(JddnError, match="truncated"):
        next(results)


@settings(max_examples=25)
@given(
    shots=st.lists(
        st.tuples(
            st.integers(1, 70),
            st.integers(1, 200),
            st.sampled_from([(), (3,), (4,)]),
            st.sampled_from([np.uint8, np.uint16, np.float16, np.float64]),
            st.integers(1, 3),
        ),
        max_size=3,
    )
)
def test_any_run_of_frames_gives_the_same_kinds_back(derainer, shots):
    rng = np.random.default_rng(0)
    frames = [
        (rng.uniform(0.4, 0.6, (h, w, *channels)) * (np.dtype(dtype).kind == "f" or 255)).astype(
            dtype
        )
        for h, w, channels, dtype, count in shots
        for _ in range(count)
    ]
    kinds = [(frame.shape, frame.dtype) for frame in frames]
    assert [(result.shape, result.dtype) for result in derainer.frames(frames)] == kinds


def test_every_depth_and_pillow_give_the_same_picture(exact):
    frames = rained_on([with_mist(frame) for frame in pan(3)])
    expected = np.vstack(list(exact.frames(frames)))
    for convert, white in [
        (Image.fromarray, 255),
        (lambda frame: frame * np.uint16(257), 65535),
        (lambda frame: frame / 255, 1),
    ]:
        results = np.vstack(list(exact.frames(map(convert, frames))))
        assert psnr(results * (255 / white), expected) > 48


def test_tiled_and_whole_frames_agree(monkeypatch):
    frames = rained_on(pan(2, height=70, width=5000))
    whole = np.vstack(streakless(Derainer("fast", "cpu", "fp32"), frames))
    monkeypatch.setattr(providers, "_CPU_TILE_SIDE", 1)
    tiled = np.vstack(streakless(Derainer("fast", "cpu", "fp32"), frames))
    assert largest_difference(whole, tiled) <= 4


def test_a_temporal_file_leaves_photos_to_the_default_model(derainer):
    own, frames = Derainer(model_path("default-video", "int8"), "cpu"), rained_on(pan(3))
    assert np.array_equal(own(frames[0]), derainer(frames[0]))
    assert np.array_equal(streakless(own, frames), streakless(derainer, frames))


def test_the_embedding_sample_gives_the_runtimes_frames(exact):
    write_video("a.avi", rained_on(pan(4)))
    sample = ROOT / "samples/python/video_with_onnxruntime.py"
    subprocess.run(
        [sys.executable, sample, model_path(), model_path("default-video"), "a.avi", "out"],
        check=True,
    )
    expected = streakless(exact, read_clip([Path("a.avi")]))
    results = [shown(path) for path in sorted(Path("out").iterdir())]
    assert largest_difference(np.array(results), np.array(expected)) <= 1

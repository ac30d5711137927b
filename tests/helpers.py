import functools
import sysconfig
import time
from importlib.metadata import entry_points
from pathlib import Path

import cv2
import numpy as np
from click.testing import CliRunner
from PIL import Image, ImageOps
from skimage import data

from jddn_training.synthesis import streaks

ROOT = Path(__file__).parent.parent


def script(command):
    return Path(sysconfig.get_path("scripts")) / command


def invoke(command, *arguments, status=0, input=None):
    """Run a command in this process. A traceback fails the test."""
    (entry,) = entry_points(group="console_scripts", name=command)
    result = CliRunner().invoke(entry.load(), map(str, arguments), input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run(*arguments, **options):
    return invoke("jddn-run", *arguments, **options)


def refusal(command, *arguments):
    """The one line that a command fails with."""
    (line,) = invoke(command, *arguments, status=1).stderr.splitlines()
    return line


@functools.cache
def _scene():
    return data.stereo_motorcycle()[0]


def photo(height=48, width=64, seed=0):
    """Part of a photo that no model was trained on."""
    scene = _scene()
    if height > scene.shape[0] or width > scene.shape[1]:
        return cv2.resize(scene, (width, height))
    rng = np.random.default_rng(seed)
    top, left = rng.integers(scene.shape[0] - height + 1), rng.integers(scene.shape[1] - width + 1)
    return scene[top : top + height, left : left + width].copy()


def with_rain(picture, seed=0):
    layer = streaks.drawn(np.random.default_rng(seed), picture.shape[:2], 0.2, 1.5, 30, 0.25)
    return np.clip(picture + 130 * layer[..., None], 0, 255).astype(np.uint8)


def rainy_photo(height=48, width=64, seed=0):
    return with_rain(photo(height, width, seed), seed)


def with_mist(picture):
    return np.rint(picture * 0.55 + 0.45 * 220).astype(np.uint8)


def save(path, pixels=None, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rainy_photo() if pixels is None else pixels).save(path, **options)
    return path


def shown(path, mode="RGB"):
    """The picture as a viewer displays it."""
    with Image.open(path) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert(mode))


def psnr(a, b):
    return cv2.PSNR(np.asarray(a, np.float64), np.asarray(b, np.float64), 255)


def largest_difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(np.float64) - b).max()


def visible_files(folder):
    names = (
        path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file()
    )
    return sorted(name for name in names if ".jddn/" not in name)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result

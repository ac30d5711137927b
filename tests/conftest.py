import os
import signal

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxsim and some tests import onnxruntime themselves
os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side, and torch's idle threads spin

import pytest
from hypothesis import HealthCheck, settings

from helpers import invoke, photo, rainy_photo, save
from jddn import Derainer

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)

TINY = [
    "widths=[8,8,8]",
    "blocks_down=[1,0,0]",
    "blocks_up=[1,0,0]",
    "memory_width=8",
    "mist_width=8",
]
TINY_RECIPE = """
architecture = "jddn-fast"
budget = { steps = 6 }
validation = { times = 2, side = 48 }
settings = { %s }
[[phases]]
patch = 32
batch = 4
""" % ", ".join(TINY)  # noqa: UP031


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def derainer():
    return Derainer(provider="cpu")


@pytest.fixture(scope="session")
def exact():
    return Derainer(provider="cpu", precision="fp32")


@pytest.fixture(scope="session")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    for n in range(8):
        save(folder / "clean" / f"{n}.png", photo(72, 96, seed=n))
        save(folder / "rainy" / f"{n}.png", rainy_photo(72, 96, seed=n))
    return folder


@pytest.fixture(scope="session")
def tiny_recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "tiny.toml"
    path.write_text(TINY_RECIPE)
    return path


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, pairs, tiny_recipe):
    out = tmp_path_factory.mktemp("run")
    invoke("jddn-train", "--recipe", tiny_recipe, "--data", pairs, "--out", out, "--steps", 250)
    return out


@pytest.fixture(scope="session")
def tiny_onnx(tiny_run):
    invoke("jddn-export", "--ckpt", tiny_run / "best.pt")
    return tiny_run / "best.onnx"

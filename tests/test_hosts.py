"""The ONNX file in other programs, and the package in other environments."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from helpers import (
    ROOT,
    largest_difference,
    photo,
    run,
    save,
    shown,
    visible_files,
    with_mist,
    with_rain,
)
from jddn import model_path

SAMPLES = ROOT / "samples"


def call(*command, **options):
    subprocess.run(command, check=True, timeout=400, **options)


def reference():
    """Write rainy.png, and give what jddn-run makes of it."""
    run(save("rainy.png", with_rain(with_mist(photo(203, 301)))), "--precision", "fp32")
    return shown("derained/rainy.png")


@pytest.mark.parametrize("program", ["with_onnxruntime.py", "with_opencv.py"])
def test_python_samples(program):
    expected = reference()
    call(sys.executable, SAMPLES / "python" / program, model_path(), "rainy.png", "clean.png")
    assert largest_difference(shown("clean.png"), expected) <= 1


@pytest.mark.hosts
def test_cpp_sample():
    expected = reference()
    call("cmake", "-S", SAMPLES / "cpp", "-B", "build")
    call("cmake", "--build", "build")
    call("build/derain", model_path(), "rainy.png", "clean.png")
    assert largest_difference(shown("clean.png"), expected) <= 1


@pytest.mark.hosts
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_base_install_runs_its_shipped_models_without_torch(source):
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", ROOT)
        (requirement,) = Path().glob("jddn-*.whl")
    venv.create("clean")  # of the Python that runs the tests, whichever is the default
    programs = Path("clean", "Scripts" if os.name == "nt" else "bin").absolute()
    call(
        sys.executable,
        "-m",
        "pip",
        "--python",
        "clean",
        "install",
        "-q",
        "--no-compile",
        requirement,
    )
    call(programs / "python", "-c", "import importlib.util as u; assert not u.find_spec('torch')")
    for model in ("default", "rain100"):
        call(programs / "jddn-run", SAMPLES / "photos", "--model", model, "-o", model)
        assert len(visible_files(model)) == 3
    call(programs / "jddn-synth", SAMPLES / "photos", "-o", "pairs", "--count", "1")
    call(programs / "jddn-eval", "pairs")

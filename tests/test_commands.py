import subprocess
import sys

import pytest

from helpers import ROOT, invoke, refusal, run, save, visible_files
from jddn import __version__

COMMANDS = ["jddn-run", "jddn-eval", "jddn-train", "jddn-synth", "jddn-export", "jddn-calibrate"]


@pytest.mark.parametrize("command", COMMANDS)
def test_version_and_an_example(command):
    assert __version__ in invoke(command, "--version").stdout
    assert f"Example:\n    {command} " in invoke(command, "--help").stdout


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("jddn_training.cli", "--data . --out run", "train"),
        ("jddn_export.cli", "--ckpt default", "train"),
        ("jddn_calibration.cli", "default --precision int8 --images .", "train"),
        ("jddn.cli.run", "a.png --ray auto", "ray"),
        ("jddn.cli.run", "a.mp4", "video"),
    ],
)
def test_a_missing_extra_is_named(module, arguments, extra):
    save("a.png"), save("a.mp4", format="PNG")
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'onnx', 'av', 'ray']));"
        f"from {module} import main; main()"
    )
    result = subprocess.run(
        [sys.executable, "-c", program, *arguments.split()], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert f"the '{extra}' extra" in result.stderr.splitlines()[0]


def test_the_samples_are_cleaned():
    run(ROOT / "samples" / "photos")
    assert visible_files("derained") == ["chelsea.jpg", "coffee.jpg", "rocket.jpg"]


def test_a_missing_input_is_named():
    assert "absent.jpg: no such file" in refusal("jddn-run", "absent.jpg")

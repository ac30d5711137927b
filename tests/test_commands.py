import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import (
    ROOT,
    invoke,
    largest_difference,
    photo,
    refusal,
    run,
    save,
    shown,
    visible_files,
    with_rain,
)
from jddn import __version__
from jddn.cli import run as run_command
from jddn.cli.common import Seconds, hide_passwords
from jddn.jobs.outcome import Outcome

COMMANDS = [
    "jddn-run",
    "jddn-serve",
    "jddn-eval",
    "jddn-train",
    "jddn-synth",
    "jddn-export",
    "jddn-calibrate",
]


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
        ("jddn.cli.serve", "", "serve"),
    ],
)
def test_a_missing_extra_is_named(module, arguments, extra):
    save("a.png"), save("a.mp4", format="PNG")
    program = (
        "import sys;"
        "sys.modules.update(dict.fromkeys(['torch', 'onnx', 'av', 'ray', 'uvicorn']));"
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


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_a_named_pipe_is_pointed_to_standard_input():
    os.mkfifo("x.jpg")
    assert "give it as standard input" in refusal("jddn-run", "x.jpg")


def test_json_has_a_line_for_each_file_and_a_rerun_repeats_the_amounts():
    dry = photo(96, 128)
    save("in/dry.png", dry), save("in/wet.png", with_rain(dry))
    Path("in/bad.png").touch()

    def lines():
        printed = run("in", "--json", status=1).stdout.splitlines()
        return sorted(map(json.loads, printed), key=lambda line: line["input"])

    bad, dry, wet = lines()
    assert (bad["status"], bad["error"], bad["output"]) == ("failed", "the file is empty", None)
    assert (Path(wet["input"]), Path(wet["output"])) == (
        Path("in/wet.png"),
        Path("derained/wet.png"),
    )
    assert (wet["status"], wet["error"], wet["provider"]) == ("cleaned", None, "cpu")
    assert 1 > wet["rain"] > 2 * dry["rain"] >= 0
    assert wet["seconds"] > 0
    assert lines()[2] | {"seconds": 0} == wet | {"status": "skipped", "seconds": 0}


def test_a_truncated_photo_is_cleaned_and_named_on_every_run():
    content = save("x.jpg", photo(96, 128)).read_bytes()
    Path("x.jpg").write_bytes(content[: len(content) * 2 // 3])
    for _ in "12":
        notice, summary = run("x.jpg", status=1).stderr.splitlines()
        assert notice.startswith("x.jpg: ") and "truncated" in notice
        assert summary.startswith("0 cleaned, 1 truncated")
    assert shown("derained/x.jpg").shape == (96, 128, 3)


def test_strength_blends_from_the_input_to_the_result():
    source = shown(save("x.png"))
    for strength in (0, 0.5, 1):
        run("x.png", "--strength", strength, "-o", f"{strength}.png")
    assert largest_difference(shown("0.png"), source) == 0
    assert largest_difference(shown("1.png"), source) > 9
    assert largest_difference(shown("0.5.png"), shown("1.png") / 2 + source / 2) <= 0.5


@pytest.mark.parametrize(
    "arguments",
    ["--strength nan", "--start inf", "--start 1:60", "--duration 0", "--json -o -", "--watch -"],
)
def test_options_that_make_no_sense_are_refused(arguments):
    assert arguments.split()[0] in run(save("x.png"), *arguments.split(), status=2).stderr


@pytest.mark.parametrize(("text", "seconds"), [("1.5", 1.5), ("2:03.5", 123.5), ("1:02:03", 3723)])
def test_times_may_be_given_as_on_a_clock(text, seconds):
    assert Seconds(min=0).convert(text, None, None) == seconds


def test_a_url_arrives_whole_and_its_password_is_never_shown(monkeypatch):
    def careless(inputs, *_):
        given.extend(inputs)
        return Outcome("failed", inputs[0], error=f"cannot open '{inputs[0]}'")

    url, given = "rtsp://admin:s3cret@127.0.0.1//live?a=b", []
    monkeypatch.setattr(run_command, "run_on_stream", careless)
    result = run(url, "-o", "x.mkv", "--json", status=1)
    assert given == [url]
    assert "s3cret" not in result.output
    assert json.loads(result.stdout)["input"] == "rtsp://127.0.0.1//live?a=b"


def test_a_url_is_not_made_into_an_output_folder():
    messages = run(save("x.png"), "-o", "rtsp://admin:s3cret@127.0.0.1/live", status=2).stderr
    assert "cannot be a URL" in messages and "s3cret" not in messages
    assert visible_files(".") == ["x.png"]


@given(st.text("xz@:/#?%&=", min_size=1))
def test_no_part_of_a_password_is_shown(password):
    assert hide_passwords(f"at rtsp://me:{password}@cam/1 now") == "at rtsp://cam/1 now"
    hidden = hide_passwords(f"http://cam/v?user=me&password={password}")
    assert hidden == "http://cam/v?user=me&password=..."


def test_a_file_name_is_not_taken_for_a_password():
    for name in ("C:/shots/icon@2x.png", "a:/b@c.png", "http://cam:80/icon.png"):
        assert hide_passwords(name) == name

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pillow_heif
import pytest
from PIL import Image

from helpers import rainy_photo, refusal, run, save, script, shown, visible_files, wait_for
from jddn import JddnError
from jddn.jobs import worker


def test_a_folder_is_mirrored_and_other_files_are_counted():
    for name in ("a/x.jpg", "a/x.png", "b/x.jpg"):
        save(f"in/{name}")
    Path("in/notes.txt").write_text("dry")
    Path("in/a/._x.jpg").write_bytes(b"\0\5\x16\7")
    result = run("in")
    assert visible_files("derained") == ["a/x.jpg", "a/x.png", "b/x.jpg"]
    assert "3 cleaned, 2 passed over" in result.stderr
    assert not result.stdout


def test_inputs_of_one_name_are_told_apart():
    run(save("2023/trip/x.jpg").parent, save("2024/trip/x.jpg").parent)
    assert visible_files("derained") == ["2023/trip/x.jpg", "2024/trip/x.jpg"]
    run("2023/trip/x.jpg", save("y.jpg"), "-o", "flat")
    assert visible_files("flat") == ["x.jpg", "y.jpg"]


def test_a_collision_is_refused_before_any_work():
    save("in/x.jpg"), save("in/x.png"), save("in/a.png")
    assert "would both become" in refusal("jddn-run", "in", "--format", "png")
    assert not Path("derained").exists()


@pytest.mark.parametrize(("format", "twin"), [([], "1.JPG"), (["--format", "png"], "1.png")])
def test_a_heic_beside_its_jpeg_gets_a_name_of_its_own(format, twin):
    save("in/1.JPG")
    for name in ("in/1.HEIC", "in/2.HEIC"):
        pillow_heif.from_pillow(Image.fromarray(rainy_photo())).save(name)
    run("in", *format)
    suffix = twin[1:].lower()
    assert visible_files("derained") == [f"1.HEIC{suffix}", twin, f"2{suffix}"]


def test_an_output_folder_inside_the_input_is_not_read_again():
    save("x.jpg")
    run(".")
    assert "0 cleaned, 1 up to date in" in run(".").stderr


@pytest.mark.parametrize("output", ["in", "in/x.jpg", "in/../in"])
def test_inputs_are_never_overwritten(output):
    before = save("in/x.jpg").read_bytes()
    assert "never overwritten" in refusal("jddn-run", "in/x.jpg", "-o", output, "--overwrite")
    assert Path("in/x.jpg").read_bytes() == before


def test_a_bad_file_does_not_stop_the_rest():
    save("in/good.png")
    Path("in/bad.png").touch()
    assert "bad.png: the file is empty" in run("in", status=1).stderr
    assert visible_files("derained") == ["good.png"]


def test_results_inside_the_input_are_not_cleaned_by_a_run_with_another_output():
    save("in/x.jpg")
    run("in", "-o", "in/first", "--compare")
    run("in/x.jpg", "-o", "in/beside.jpg")
    save("in/.jddn-00000000.1-part", format="PNG")
    assert "1 cleaned, 3 passed over (earlier results)" in run("in", "-o", "second").stderr
    assert visible_files("second") == ["x.jpg"]


def test_a_folder_of_nothing_but_results_is_cleaned_when_named():
    run(save("x.jpg"))
    run("derained", "-o", "twice")
    assert visible_files("twice") == ["x.jpg"]


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (JddnError("inference failed: no kernel"), "inference failed: no kernel"),
        (MemoryError(), "there is not enough memory for it"),
        (KeyError("dpi"), "unexpected KeyError: 'dpi'"),
    ],
)
def test_any_error_names_its_file_and_the_rest_go_on(monkeypatch, error, cause):
    clean_picture = worker.clean_picture

    def failing_once(*arguments):
        if errors:
            raise errors.pop()
        return clean_picture(*arguments)

    errors = [error]
    monkeypatch.setattr(worker, "clean_picture", failing_once)
    names = {save(f"in/{n}.png").name for n in range(3)}
    messages = run("in", status=1).stderr
    (failed,) = names - set(visible_files("derained"))
    assert f"{Path('in', failed)}: {cause}\n" in messages


def test_the_extension_of_o_tells_a_file_from_a_folder():
    run(save("x.png"), "-o", "out/y.jpg")
    run("x.png", "-o", "v1.2")
    assert Path("out/y.jpg").read_bytes().startswith(b"\xff\xd8")
    assert visible_files("v1.2") == ["x.png"]
    assert "exactly one" in refusal("jddn-run", "x.png", save("z.png"), "-o", "y.jpg")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid these names")
def test_odd_names_and_circular_links():
    names = [os.fsdecode(b"caf\xe9.png"), "x" * 251 + ".png", "A.png", "a.png"]
    for name in names:
        save(Path("in") / name)
    Path("in/again").symlink_to(".")
    Path("in/\x1b[2J.png").touch()
    assert "\x1b" not in run("in", status=1).stderr
    assert visible_files("derained") == sorted(names)


def test_a_full_disk_leaves_no_part_and_a_rerun_finishes(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    save("in/x.png")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space left" in run("in", status=1).stderr
    assert visible_files("derained") == []
    assert "1 cleaned" in run("in").stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_a_rerun_finishes_an_interrupted_job(how):
    names = [save(f"in/{n:02}.png", rainy_photo(240, 320, n)).name for n in range(40)]
    with subprocess.Popen([script("jddn-run"), "in"], stderr=subprocess.PIPE) as process:
        wait_for(lambda: list(Path("derained").glob("*.png")))
        process.send_signal(getattr(signal, how))
        assert b"Traceback" not in process.stderr.read()
    assert all(shown(path).shape == (240, 320, 3) for path in Path("derained").glob("*.png"))
    assert "up to date" in run("in").stderr
    assert visible_files("derained") == names

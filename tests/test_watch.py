import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from helpers import rainy_photo, refusal, run, save, visible_files, wait_for
from jddn.jobs.options import Options
from jddn.jobs.outputs import fingerprint
from jddn.jobs.plan import job_for
from jddn.jobs.worker import work_on

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs leases and POSIX signals")

# The real command, with shorter waits.
PROGRAM = """
from jddn.jobs import watch
watch.QUIET, watch.PATIENCE = 0.1, {patience}
from jddn.cli.run import main
main()
"""


@contextmanager
def watching(output="clean", status=0, stop=signal.SIGINT, patience=600):
    """Yields a function that waits until so many files were reported, and gives their statuses."""

    def reported(count):
        wait_for(lambda: log.read_text().count("\n") >= count or process.poll() is not None)
        lines = map(json.loads, log.read_text().splitlines())
        return sorted((line["input"].removeprefix("inbox/"), line["status"]) for line in lines)

    Path("inbox").mkdir(exist_ok=True)
    log, program = Path("log"), PROGRAM.format(patience=patience)
    command = [sys.executable, "-c", program, "inbox", "-o", output, "--watch", "--json"]
    with (
        log.open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=subprocess.PIPE, text=True) as process,
    ):
        try:
            assert "Watching inbox" in process.stderr.readline()
            yield reported
        finally:
            process.send_signal(stop)
        assert " cleaned" in process.stderr.readlines()[-1]
    assert process.returncode == status


def test_files_are_cleaned_as_they_come_and_a_restart_redoes_nothing():
    odd = os.fsdecode(b"caf\xe9.png")
    names = sorted(["there.png", "day/moved.png", "renamed.png", odd])
    save("inbox/there.png")
    with watching("inbox/clean") as reported:
        assert reported(1) == [("there.png", "cleaned")]
        Path("inbox/notes.txt").write_text("dry")
        download = save("inbox/renamed.png.part", format="PNG")
        save("day/moved.png").parent.rename("inbox/day")
        reported(2)
        download.rename("inbox/renamed.png")
        reported(3)
        save(Path("inbox", odd))
        assert reported(4) == [(name, "cleaned") for name in names]
    assert visible_files("inbox/clean") == names
    with watching("inbox/clean", stop=signal.SIGTERM) as reported:
        assert reported(4) == [(name, "skipped") for name in names]


def test_slow_and_paused_writers_are_waited_for():
    content = save("x.jpg", rainy_photo(96, 128)).read_bytes()
    run("x.jpg", "-o", "expected.jpg")
    half = len(content) // 2
    with watching() as reported, Path("inbox/open.jpg").open("wb", buffering=0) as held:
        held.write(content)  # it looks whole, but its writer may have more
        Path("inbox/closed.jpg").write_bytes(content[:half])
        Path("inbox/empty.jpg").touch()
        for count, name in enumerate(("a.png", "b.png"), 1):  # by now the others were seen
            save(f"inbox/{name}")
            reported(count)
        assert visible_files("clean") == ["a.png", "b.png"]
        held.close()
        Path("inbox/empty.jpg").write_bytes(content)
        for start in range(half, len(content), 999):
            with Path("inbox/closed.jpg").open("ab") as file:
                file.write(content[start : start + 999])
            time.sleep(0.01)
        assert {status for _, status in reported(5)} == {"cleaned"}
    for name in ("open.jpg", "closed.jpg", "empty.jpg"):
        assert Path("clean", name).read_bytes() == Path("expected.jpg").read_bytes()


def test_a_bad_file_is_reported_and_a_new_source_does_not_replace_a_result():
    save("inbox/x.jpg")
    Path("inbox/bad.png").write_text("no picture")
    with watching(status=1, patience=0.3) as reported:
        assert reported(2) == [("bad.png", "failed"), ("x.jpg", "cleaned")]
        with Path("inbox/x.jpg").open("ab") as file:
            file.write(b"\0" * 9)
        assert reported(3).count(("x.jpg", "cleaned")) == 2  # it only grew
        first = Path("clean/x.jpg").read_bytes()
        save("inbox/x.jpg", rainy_photo(seed=1))
        assert ("x.jpg", "kept") in reported(4)
    assert Path("clean/x.jpg").read_bytes() == first


def test_a_file_that_is_written_to_while_it_waits_its_turn_is_left(derainer):
    source = save("x.png")
    job = replace(job_for(source, Path("y.png"), Options()), fingerprint=fingerprint(source))
    save(source, rainy_photo(50, 70))
    assert work_on(job, derainer, Options()).error == "it is being written to"
    assert not Path("y.png").exists()


@pytest.mark.parametrize("arguments", ["inbox/x.png", "inbox -o x.png"])
def test_only_folders_can_be_watched(arguments):
    save("inbox/x.png")
    assert "--watch takes folders" in refusal("jddn-run", *arguments.split(), "--watch")


@pytest.mark.parametrize("arguments", ["-o inbox", "-o . --overwrite"])
def test_results_may_not_land_on_watched_files(arguments):
    save("inbox/x.png")
    assert "could replace inputs" in refusal("jddn-run", "inbox", *arguments.split(), "--watch")

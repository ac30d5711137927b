"""Nothing is lost: what is replaced, what is kept, and what a second run may touch."""

import hashlib
import json
import os
import shutil
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import rainy_photo, run, save, script, visible_files
from jddn.atomic import scratch_stem
from jddn.jobs import records
from jddn.jobs.options import Options
from jddn.jobs.outcome import Findings
from jddn.jobs.outputs import Stream, remove_leftovers
from jddn.jobs.worker import deliver

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
OUT = Path("out/x.mp4")


@pytest.fixture
def write(derainer):
    """Delivers `OUT`, calling `during` while it is being written."""

    def write(source, content=b"result", during=lambda _: None, findings=None, **options):
        def writer(targets):
            targets["clean"].write_bytes(content)
            during(targets["clean"])
            return findings or Findings()

        return deliver(source, {"clean": OUT}, None, derainer, Options(**options), writer)

    return write


def file(name, content=b"source"):
    Path(name).write_bytes(content)
    return Path(name)


@contextmanager
def paused_in_the_middle(write, source):
    """Another run, which has its scratch file until the block ends."""
    started, go_on = threading.Event(), threading.Event()
    with ThreadPoolExecutor() as pool:
        first = pool.submit(write, source, b"first", lambda _: (started.set(), go_on.wait()))
        started.wait()
        try:
            yield pool
        finally:
            go_on.set()
    assert first.result().status == "cleaned"


def test_tuesday_does_not_replace_monday():
    save("monday/x.jpg"), save("tuesday/x.jpg", rainy_photo(seed=1)), save("tuesday/y.jpg")
    run("monday", "-o", "out")
    monday = Path("out/x.jpg").read_bytes()
    messages = run("tuesday", "-o", "out", status=1).stderr
    assert "x.jpg was made from another source, so it is kept: use --overwrite" in messages
    assert "1 cleaned, 1 kept" in messages
    assert Path("out/x.jpg").read_bytes() == monday
    run("tuesday", "-o", "out", "--overwrite")
    assert Path("out/x.jpg").read_bytes() != monday
    assert len(list(Path("out/.jddn").iterdir())) == 2


@pytest.mark.parametrize("change", ["--keep-mist", "--precision fp32", "--layers", "--strength .5"])
def test_the_same_source_is_redone_with_other_options(change):
    run(save("x.png"))
    assert "1 cleaned" in run("x.png", *change.split()).stderr
    assert "1 up to date" in run("x.png", *change.split()).stderr


def test_every_option_that_decides_a_video_is_recorded(write):
    deciding = {"keep_mist": True, "strength": 0.5, "start": 1, "duration": 2}
    deciding |= {"codec": "hevc", "crf": 30}
    in_the_models_fingerprint = {"model", "provider", "precision", "device", "fallback"}
    not_content = {"compare", "layers", "format", "overwrite", "watch"}
    assert set(asdict(Options())) == set(deciding) | in_the_models_fingerprint | not_content
    source, options = file("x.mp4"), {}
    write(source)
    for name, value in deciding.items():
        options[name] = value
        assert [write(source, **options).status for _ in "12"] == ["cleaned", "skipped"], name


def test_a_file_that_is_not_ours_needs_overwrite():
    run(save("x.png"))
    edited = save("derained/x.png", rainy_photo(seed=2)).read_bytes()
    assert "was edited: use --overwrite" in run("x.png", status=1).stderr
    assert Path("derained/x.png").read_bytes() == edited
    assert "1 cleaned" in run("x.png", "--overwrite").stderr


def test_a_moved_output_folder_is_still_ours():
    run(save("x.png"))
    shutil.move("derained", "moved")
    assert "1 up to date" in run("x.png", "-o", "moved").stderr


@pytest.mark.parametrize(("source", "status"), [(b"source", "cleaned"), (b"other", "kept")])
def test_a_record_of_the_first_release_is_understood(write, source, status):
    Path("out/.jddn").mkdir(parents=True)
    OUT.write_bytes(b"old")
    name = hashlib.sha256(b"x.mp4" + hashlib.sha256(b"old").hexdigest().encode()).hexdigest()
    line = f"0.1.0 {hashlib.sha256(b'source').hexdigest()} {'f' * 64} False None"
    Path("out/.jddn", name[:32]).write_text(line)
    assert write(file("x.mp4", source)).status == status
    assert OUT.read_bytes() == (b"old" if status == "kept" else b"result")


def test_a_truncated_source_stays_reported_until_the_rest_of_it_comes(write):
    cut = Findings(("it ends after frame 3",), truncated=True)
    assert write(file("x.mp4", b"sou"), b"part", findings=cut).status == "truncated"
    again = write(Path("x.mp4"), b"not written")
    assert (again.status, again.findings, again.succeeded) == ("truncated", cut, False)
    assert write(file("x.mp4", b"another")).status == "kept"
    assert OUT.read_bytes() == b"part"
    assert write(file("x.mp4", b"source")).status == "cleaned"
    assert write(file("x.mp4", b"source, longer")).status == "kept"


def test_a_source_that_changes_meanwhile_gives_no_result(write):
    outcome = write(file("x.mp4"), during=lambda _: file("x.mp4", b"longer source"))
    assert outcome.error == "it changed while it was being cleaned"
    assert visible_files("out") == []


def test_a_file_that_is_put_in_the_way_meanwhile_is_kept(write):
    assert write(file("x.mp4"), during=lambda _: file(OUT, b"mine")).status == "kept"
    assert OUT.read_bytes() == b"mine"


def test_a_stream_is_written_in_place_and_never_counts_as_the_same_source(write):
    seen = []
    assert write(Stream("camera"), b"monday", seen.append).status == "cleaned"
    assert seen == [OUT]
    assert write(Stream("camera"), b"tuesday").status == "kept"
    assert OUT.read_bytes() == b"monday"


@pytest.mark.parametrize(("content", "status"), [(b"source", "skipped"), (b"other", "kept")])
def test_a_second_run_waits_and_then_leaves_the_first_result(write, content, status):
    with paused_in_the_middle(write, file("a.mp4")) as pool:
        second = pool.submit(write, file("b.mp4", content), b"second")
        with pytest.raises(TimeoutError):
            second.result(0.1)
    assert second.result().status == status
    assert OUT.read_bytes() == b"first"


def test_only_a_dead_runs_scratch_files_are_removed(write):
    with paused_in_the_middle(write, file("x.mp4")):
        remove_leftovers([OUT])
        assert len(visible_files("out")) == 1
    file(f"out/{scratch_stem(OUT)}.dead-part")
    remove_leftovers([OUT])
    assert visible_files("out") == ["x.mp4"]


def test_two_commands_at_once_clean_each_file_once():
    names = [save(f"in/{n:02}.png", rainy_photo(seed=n)).name for n in range(30)]
    command = [script("jddn-run"), "in", "--json"]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in "12"]
    lines = [json.loads(line) for p in both for line in p.communicate()[0].splitlines()]
    assert sorted(line["status"] for line in lines) == ["cleaned"] * 30 + ["skipped"] * 30
    assert visible_files("derained") == names


@posix
@pytest.mark.parametrize("mode", [0o600, 0o400, 0o640, 0o664, 0o4755])
def test_a_result_has_its_sources_permissions_and_time(write, mode):
    source, meanwhile = file("x.mp4"), []
    source.chmod(mode)
    os.utime(source, ns=(0, 1_234_567_890_123_456_789))
    write(source, during=lambda scratch: meanwhile.append(stat.S_IMODE(scratch.stat().st_mode)))
    assert meanwhile == [0o600]
    assert stat.S_IMODE(OUT.stat().st_mode) == mode & 0o777
    assert OUT.stat().st_mtime_ns == source.stat().st_mtime_ns


@posix
def test_a_private_folder_is_mirrored_as_one():
    save("in/private/inner/x.png")
    Path("in/private").chmod(0o700)
    run("in")
    assert stat.S_IMODE(Path("derained/private").stat().st_mode) == 0o700


def test_a_source_is_not_replaced_by_its_own_result(write):
    OUT.parent.mkdir()
    assert "never overwritten" in write(file(OUT), overwrite=True).error
    assert OUT.read_bytes() == b"source"


@posix
def test_a_result_in_another_group_is_not_opened_to_that_group(write, monkeypatch):
    def refused(*_):
        raise PermissionError

    source = file("x.mp4")
    source.chmod(0o664)
    try:
        os.chown(source, -1, next((g for g in os.getgroups() if g != os.getegid()), 4242))
    except OSError:
        pytest.skip("needs a second group")
    write(source)
    assert (OUT.stat().st_gid, stat.S_IMODE(OUT.stat().st_mode)) == (source.stat().st_gid, 0o664)
    monkeypatch.setattr(os, "chown", refused)
    write(source, keep_mist=True)
    assert stat.S_IMODE(OUT.stat().st_mode) == 0o644


amounts = st.none() | st.floats(0, 1)
findings = st.builds(Findings, st.tuples(st.text(), st.text()), st.booleans(), amounts, amounts)
whole_records = st.builds(
    records.Record, st.none() | st.text(), st.integers(0), st.text(), findings
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3
)


@st.composite
def damaged_records(draw):
    record = draw(whole_records)
    if draw(st.booleans()):
        content = record.to_bytes()
        start, end = sorted(draw(st.integers(0, len(content))) for _ in "12")
        return content[:start] + draw(st.binary()) + content[end:]
    spoilt = {draw(st.sampled_from(list(asdict(record.findings)))): draw(json_values)}
    record = replace(record, findings=replace(record.findings, **spoilt))
    spoilt = draw(st.dictionaries(st.sampled_from(list(asdict(record))), json_values, max_size=1))
    return replace(record, **spoilt).to_bytes()


@given(whole_records)
def test_a_record_reads_back(record):
    assert records.parse(record.to_bytes()) == record


@settings(max_examples=150)
@given(damaged_records() | st.sampled_from([b"[" * 10**6, b"9" * 10**6, b"0.1.0", b""]))
def test_a_damaged_record_is_refused_or_still_sound(content):
    if record := records.parse(content):
        assert records.parse(record.to_bytes()) == record


def test_an_output_whose_record_is_damaged_is_kept(write):
    write(file("x.mp4"))
    (record,) = Path("out/.jddn").iterdir()
    record.write_bytes(record.read_bytes()[:-9])
    assert write(Path("x.mp4"), b"new").status == "kept"

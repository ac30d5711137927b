import io
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import cameras
from cameras import PASSWORD, serving
from clips import (
    COUNT,
    codecs_of,
    frames_of,
    picture,
    sound_delays,
    times_of,
    transcode,
    write_clip,
)
from helpers import run, script, visible_files, wait_for
from jddn.media.video.camera import Camera
from jddn.media.video.piped import Pipe, holds_video


def clip(format, codec="libx264", **options):
    return write_clip(io.BytesIO(), codec, format=format, **options).getvalue()


def still(format, n=0, size=(48, 64), **options):
    Image.fromarray(picture(n, size)).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def playable(path):
    """How many frames a player gets."""
    count = 0
    with suppress(av.FFmpegError, IndexError), av.open(path) as container:
        for _ in container.decode(video=0):
            count += 1
    return count


def assert_no_password(*texts):
    written = b"".join(bytes(p) + p.read_bytes() for p in Path().rglob("*") if p.is_file())
    assert PASSWORD.encode() not in written + "".join(texts).encode()


def camera_at(address):
    return closing(Camera(f"http://admin:{PASSWORD}@{address}"))


@contextmanager
def started(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([script("jddn-run"), *arguments], **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    "content",
    [
        lambda: clip("mpegts"),
        lambda: clip("yuv4mpegpipe", "rawvideo"),
        lambda: clip("matroska"),
        lambda: b"".join(still("JPEG", n) for n in range(COUNT)),
        lambda: b"".join(still("PNG", n) for n in range(COUNT)),
    ],
)
def test_every_piped_frame_comes_out(content):
    result = run("-", input=content())
    assert len(result.stderr.splitlines()) == 1
    assert np.diff(times_of(io.BytesIO(result.stdout_bytes))) == pytest.approx([0.04] * (COUNT - 1))


def test_frames_flow_through_real_pipes_before_the_input_ends():
    with started("-", "-o", "-") as process:
        process.stdin.write(clip("yuv4mpegpipe", "rawvideo"))
        process.stdin.flush()
        early = process.stdout.read1()
        rest, _ = process.communicate()
    assert process.returncode == 0
    assert len(frames_of(io.BytesIO(early + rest))) == COUNT


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_a_video_file_goes_to_standard_output(name):
    result = run(write_clip(name, audio="aac"), "-o", "-")
    Path("b.mkv").write_bytes(result.stdout_bytes)
    assert sound_delays("b.mkv") == pytest.approx([0], abs=0.025)


def test_several_pictures_never_become_one():
    result = run("-", "-o", "a.png", input=still("PNG") * 2, status=1)
    assert "the input is a video" in result.stderr


def test_a_photo_with_another_attached_is_one_picture():
    with_gain_map = still("MPO", save_all=True, append_images=[Image.fromarray(picture(1))])
    with_preview = still("JPEG") + still("JPEG", size=(12, 16))
    with_thumbnail = still("JPEG", comment=still("JPEG", size=(8, 8)) * 2)
    for content in (with_gain_map, with_preview, with_thumbnail, still("PNG"), still("AVIF")):
        assert not holds_video(Pipe(io.BytesIO(content)))
    assert holds_video(Pipe(io.BytesIO(with_thumbnail * 2)))


@given(st.sampled_from([b"", b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n", b"BM"]), st.binary())
def test_looking_at_a_pipe_takes_nothing_from_it(start, rest):
    holds_video(pipe := Pipe(io.BytesIO(start + rest)))
    assert pipe.read_all() == start + rest


def test_a_recording_is_never_replaced():
    run("-", "-o", "a.mp4", input=clip("mpegts"))
    before = Path("a.mp4").read_bytes()
    assert "--overwrite" in run("-", "-o", "a.mp4", input=clip("mpegts"), status=1).stderr
    run("-", "-o", "a.mp4", "--overwrite", input=b"no video", status=1)
    assert Path("a.mp4").read_bytes() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(
    ("how", "output"), [("SIGINT", "a.mp4"), ("SIGKILL", "a.mp4"), ("SIGKILL", "a.mkv")]
)
def test_a_stream_that_is_stopped_leaves_a_playable_file(how, output):
    pictures = [picture(n) for n in range(3 * COUNT)]
    with started("-", "-o", output) as process:
        process.stdin.write(clip("mpegts", audio="aac", pictures=pictures))
        process.stdin.flush()
        wait_for(lambda: playable(output) >= 2 * COUNT)
        process.send_signal(getattr(signal, how))
        assert process.wait() == (0 if how == "SIGINT" else -9)
    assert playable(output) >= 2 * COUNT
    assert sound_delays(output, 2) == pytest.approx([0, 0], abs=0.025)


def test_an_rtsp_camera_is_recorded_without_its_password():
    with serving(cameras.rtsp) as address:
        url = f"rtsp://admin:{PASSWORD}@{address}/pw={PASSWORD}?key={PASSWORD}"
        result = run(url, "--duration", 1, "--json")
    (name,) = visible_files("derained")
    assert name.startswith(address.replace(":", "-"))
    assert codecs_of(f"derained/{name}") == ["h264", "flac"]
    assert f"{len(frames_of(f'derained/{name}'))} frames written" in result.stderr
    assert times_of(f"derained/{name}")[-1] == pytest.approx(0.96, abs=0.05)
    assert_no_password(result.output)


def test_a_lost_connection_is_tried_again_and_sound_stays_in_step():
    lines = []
    with serving(cameras.transport_stream(seconds=1)) as address, camera_at(address) as camera:
        transcode(camera.inputs(lines.append), "a.mp4", duration=2, streaming=True)
    assert lines == [
        f"http://{address}: the connection was lost; trying again",
        f"http://{address}: connected again",
    ]
    assert sound_delays("a.mp4") == pytest.approx([0, 0], abs=0.025)


def test_motion_jpeg_is_timed_by_its_arrival():
    with serving(cameras.motion_jpeg(rate=5)) as address:
        run(f"http://admin:{PASSWORD}@{address}/", "-o", "a.mkv", "--duration", 1)
    assert len(frames_of("a.mkv")) < COUNT / 2


def test_only_a_live_source_drops_frames():
    def counts(talk):
        pauses = iter([3])
        with serving(talk) as address, camera_at(address) as camera:
            source, _ = transcode(
                camera.inputs(print),
                "a.mkv",
                lambda image: time.sleep(next(pauses, 0)) or image,
                duration=3,
            )
        return len(frames_of("a.mkv")), source.count - len(frames_of("a.mkv"))

    written, dropped = counts(cameras.transport_stream(seconds=4))
    assert dropped > 0 and written + dropped == 3 * COUNT
    file = clip("mpegts", pictures=[picture(n) for n in range(3 * COUNT)])
    download = cameras.http(lambda: [file], headers=b"Content-Length: %d\r\n" % len(file))
    assert counts(download) == (3 * COUNT, 0)


def test_a_refused_login_is_named_without_the_password():
    with serving(cameras.rtsp) as address:
        result = run(f"rtsp://admin:not-{PASSWORD}@{address}/?token={PASSWORD}", status=1)
    assert "401" in result.stderr and visible_files("derained") == []
    assert_no_password(result.output)


@given(st.text("ab:/?#@%&=. ", max_size=8), st.text("ab:/?#@%&=. ", max_size=8))
def test_no_shape_of_password_reaches_a_cameras_name(before, after):
    secret = f"{before}77{after}"
    for url in (f"rtsp://admin:{secret}@host/", f"http://host/?password={secret}"):
        assert Camera(url).name.partition("://")[2] in ("host", "camera")


def test_a_streams_content_opens_no_other_file():
    private = Path(write_clip("private.ts")).absolute()
    playlists = [
        f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nfile:{private}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile private.ts\n",
    ]
    for playlist in map(str.encode, playlists):
        assert "not a video" in run("-", "-o", "a.mp4", input=playlist, status=1).stderr
        with serving(cameras.http(lambda playlist=playlist: [playlist])) as address:
            url = f"http://admin:{PASSWORD}@{address}/live.m3u8"
            assert "not a video" in run(url, "-o", "a.mp4", status=1).stderr
    assert "must start with" in run(f"file://{private}", status=1).stderr
    assert visible_files(".") == ["private.ts"]

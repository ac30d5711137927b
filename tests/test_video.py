from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from clips import frames_of
from helpers import invoke, photo, psnr, run, visible_files, with_rain

TIMES = [0, 40, 80, 200, 240, 300, 340, 380]  # milliseconds, at an uneven rate


def write_video(name, size=(64, 96), codec="libx264", audio=None, rotation=0, **tags):
    with av.open(name, "w") as container:
        container.metadata["creation_time"] = "2021-02-03T04:05:06.000000Z"
        container.metadata["title"] = "a cafe"
        stream = container.add_stream(codec, 25, {"crf": "12"} if codec.startswith("lib") else {})
        stream.codec_context.height, stream.codec_context.width = size
        stream.codec_context.time_base = Fraction(1, 1000)
        for key, value in ({"pix_fmt": "yuv420p"} | tags).items():
            setattr(stream.codec_context, key, value)
        if rotation:
            stream.set_display_rotation(rotation)
        if audio:
            sound = container.add_stream(audio, 48000, layout="mono")
            sound.metadata["language"] = "deu"
            tone = np.sin(np.arange(19200, dtype=np.float32) / 9)[None]
            samples = av.AudioFrame.from_ndarray(tone, "flt", "mono")
            samples.sample_rate, samples.pts = 48000, 0
            container.mux([*sound.encode(samples), *sound.encode()])
        for n, time in enumerate(TIMES):
            frame = av.VideoFrame.from_ndarray(with_rain(photo(*size), n), "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return name


def packets_of(path, kind):
    with av.open(path) as container:
        return [(p.pts * p.time_base, bytes(p)) for p in container.demux(**{kind: 0}) if p.size]


def rgb(frame):
    accurate = av.video.reformatter.Interpolation
    flags = accurate.BICUBIC | accurate.ACCURATE_RND | accurate.FULL_CHR_H_INT
    return frame.to_ndarray(format="rgb24", interpolation=flags)


@pytest.mark.parametrize(
    ("name", "codec", "audio", "written"),
    [
        ("a.mp4", "libx264", "aac", "h264"),
        ("a.MOV", "mpeg4", "pcm_s16le", "h264"),
        ("a.mkv", "libx264", "flac", "h264"),
        ("a.ts", "libx264", "aac", "h264"),
        ("a.webm", "libvpx-vp9", "libopus", "vp9"),
    ],
)
def test_frames_timing_and_audio_are_kept(name, codec, audio, written):
    run(write_video(name, codec=codec, audio=audio))
    output = f"derained/{name}"
    before, after = frames_of(name), frames_of(output)
    assert [frame.time for frame in after] == pytest.approx([frame.time for frame in before])
    assert packets_of(output, "audio") == packets_of(name, "audio")
    assert psnr(rgb(after[3]), photo(64, 96)) > psnr(rgb(before[3]), photo(64, 96)) + 1
    with av.open(output) as result, av.open(name) as source:
        assert result.streams.video[0].codec_context.name == written
        assert result.streams.audio[0].language == source.streams.audio[0].language
        assert result.metadata.get("creation_time") == source.metadata.get("creation_time")
        assert result.duration == pytest.approx(source.duration, abs=2000)


def test_avi_keeps_its_frames():
    run(write_video("a.avi", codec="mjpeg", pix_fmt="yuvj420p"))
    assert len(frames_of("derained/a.avi")) == len(frames_of("a.avi"))


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
@pytest.mark.parametrize(
    "tags",
    [
        {},
        {"color_range": 2, "colorspace": 1, "color_primaries": 1, "color_trc": 1},
        {"color_range": 1, "colorspace": 9, "color_primaries": 9, "pix_fmt": "yuv420p10le"},
    ],
)
def test_rotation_and_colour_are_kept_with_no_visible_loss(exact, rotation, tags):
    # On smaller frames x264 varies from run to run, and its noise does not average out.
    run(write_video("a.mp4", (128, 256), rotation=rotation, **tags), "--precision", "fp32")
    before, after = frames_of("a.mp4")[0], frames_of("derained/a.mp4")[0]
    for tag in ("rotation", "color_range", "colorspace", "color_primaries", "color_trc"):
        assert getattr(after, tag) == getattr(before, tag)
    assert after.format.name == before.format.name
    expected, result = (
        exact(np.rot90(rgb(before), rotation // 90)),
        np.rot90(rgb(after), rotation // 90),
    )
    assert psnr(result, expected) > 34
    assert result.mean((0, 1)) == pytest.approx(expected.mean((0, 1)), abs=0.7)


def test_subtitles_are_kept():
    Path("a.srt").write_text("1\n00:00:00,100 --> 00:00:00,300\nRain\n")
    with av.open("a.mkv", "w") as out, av.open(write_video("v.mkv")) as v, av.open("a.srt") as s:
        copies = [(source, out.add_stream_from_template(source.streams[0])) for source in (v, s)]
        for source, copy in copies:
            for packet in source.demux():
                if packet.size:
                    packet.stream = copy
                    out.mux(packet)
    run("a.mkv")
    assert packets_of("derained/a.mkv", "subtitles") == [(Fraction(1, 10), b"Rain")]
    assert "(subrip) was converted to mov_text" in run("a.mkv", "-o", "b.mp4").stderr
    assert (Fraction(1, 10), b"\0\4Rain") in packets_of("b.mp4", "subtitles")
    assert "lacks subtitle track 1" in run("a.mkv", "-o", "b.avi").stderr


def test_odd_sizes_and_extra_views():
    run(write_video("a.webm", (45, 63), "libvpx-vp9"), "-o", "out/b.mp4", "--compare", "--layers")
    assert len(visible_files("out")) == 5
    assert rgb(frames_of("out/b.mp4")[0]).shape == (45, 63, 3)
    assert [rgb(f).shape for f in frames_of("out/b.compare.mp4")] == [(45, 126, 3)] * len(TIMES)


def test_a_truncated_video_is_cleaned_as_far_as_it_goes_and_fails():
    whole = Path(write_video("a.mkv")).read_bytes()
    Path("a.mkv").write_bytes(whole[: len(whole) * 3 // 4])
    assert "a.mkv: truncated" in run("a.mkv", status=1).stderr
    assert 0 < len(frames_of("derained/a.mkv")) < len(TIMES)


def test_part_codec_and_quality_are_chosen():
    write_video("a.mp4")
    run("a.mp4", "-o", "part.mkv", "--start", 0.08, "--duration", 0.2, "--codec", "ffv1")
    assert [frame.time for frame in frames_of("part.mkv")] == [0, 0.12, 0.16]
    with av.open("part.mkv") as part:
        assert part.streams.video[0].codec_context.name == "ffv1"
    run("a.mp4", "-o", "usual.mp4"), run("a.mp4", "-o", "small.mp4", "--crf", 40)
    assert Path("small.mp4").stat().st_size < Path("usual.mp4").stat().st_size / 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--codec", "prores"], "cannot hold prores"),
        (["--crf", 60], "goes up to 51"),
        (["--start", 9], "no frame in the part from 9.00 s"),
    ],
)
def test_an_impossible_choice_is_named(arguments, cause):
    assert cause in run(write_video("a.mp4"), *arguments, status=1).stderr
    assert visible_files("derained") == []


def test_a_playlist_under_a_videos_name_opens_nothing():
    Path("list.mp4").write_text(f"ffconcat version 1.0\nfile {write_video('private.mp4')}\n")
    assert "not a video" in run("list.mp4", status=1).stderr


def test_synth_takes_its_backgrounds_from_a_video():
    invoke("jddn-synth", write_video("dry.mp4"), "-o", "pairs", "--count", 4)
    assert len({path.read_bytes() for path in Path("pairs/clean").iterdir()}) == 4


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_a_tag_that_is_not_utf8_does_no_harm(name):
    path = Path(write_video(name))
    path.write_bytes(path.read_bytes().replace(b"a cafe", "a café".encode("latin-1")))
    run(name)
    assert len(frames_of(f"derained/{name}")) == len(TIMES)

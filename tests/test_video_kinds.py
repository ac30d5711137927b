"""The files that cameras and phones write, taken from source to sink without a model."""

import io
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clips import (
    COUNT,
    codecs_of,
    frames_of,
    picture,
    sound_delays,
    sound_of,
    times_of,
    transcode,
    write_clip,
)
from helpers import largest_difference
from jddn import JddnError
from jddn.media.video.clips import read_frames
from jddn.media.video.sizes import stated_size

QUIET_X265 = {"x265-params": "log-level=none"}
BLU_RAY = {"format": "mpegts", "muxer_options": {"mpegts_m2ts_mode": "1"}}


def assert_in_step(path, clips=1):
    assert sound_delays(path) == pytest.approx([0] * clips, abs=0.025)
    assert len(times_of(path)) == clips * COUNT
    assert min(np.diff(times_of(path))) == pytest.approx(0.04, abs=0.002)


@pytest.mark.parametrize(
    ("name", "clip", "output", "audio"),
    [
        ("a.avi", {"codec": "mjpeg", "pix_fmt": "yuvj420p", "audio": "pcm_s16le"}, ".avi", None),
        ("a.avi", {"audio": "pcm_s16le"}, ".mkv", None),
        ("a.wmv", {"codec": "wmv2", "audio": "wmav2"}, ".wmv", None),
        ("a.wmv", {"codec": "wmv2", "audio": "wmav2"}, ".mp4", "flac"),
        ("a.mpg", {"codec": "mpeg2video", "audio": "mp2", "max_b_frames": 2}, ".mpg", None),
        ("a.m2ts", {"audio": "pcm_bluray", **BLU_RAY}, ".m2ts", None),
        ("a.m2ts", {"audio": "pcm_bluray", **BLU_RAY}, ".ts", "aac"),
        ("a.mts", {"audio": "aac", "format": "mpegts"}, ".mts", None),
        ("a.3g2", {"audio": "aac"}, ".3g2", None),
        ("a.ts", {"audio": "aac", "offset": 5000}, ".mp4", None),
        ("a.ts", {"audio": "aac", "offset": 5000}, ".avi", "pcm_s24le"),
        ("a.mp4", {"audio": "aac"}, ".webm", "opus"),
    ],
)
def test_sound_stays_in_step_and_a_conversion_is_named(name, clip, output, audio):
    _, notices = transcode(write_clip(name, **clip), f"b{output}", process=lambda i: i // 8 * 8)
    assert_in_step(f"b{output}")
    assert times_of(f"b{output}")[0] < 1
    assert codecs_of(f"b{output}")[1] == (audio or codecs_of(name)[1])
    assert notices.partition("converted to ")[2] == audio if audio else notices == "", notices


@pytest.mark.parametrize("output", ["b.mkv", "b.mp4"])
def test_a_security_cameras_sound_is_converted_without_loss(output):
    transcode(write_clip("a.mov", audio="pcm_alaw", rate=8000), output)
    np.testing.assert_array_equal(sound_of(output)[1], sound_of("a.mov")[1])


def test_amr_with_several_frames_in_a_packet_is_copied():
    frames = [b"\x3c" + bytes([n]) * 31 for n in range(50)]
    with av.open("a.nut", "w") as out, av.open(write_clip("v.mp4")) as video:
        Path("a.amr").write_bytes(b"#!AMR\n" + b"".join(frames))
        with av.open("a.amr") as amr:
            streams = [out.add_stream_from_template(c.streams[0], True) for c in (video, amr)]
        packets = [packet for packet in video.demux() if packet.size]
        for packet in packets:
            packet.stream = streams[0]
        for n in range(0, 50, 5):
            packets.append(packet := av.Packet(b"".join(frames[n : n + 5])))
            packet.stream, packet.time_base = streams[1], Fraction(1, 8000)
            packet.pts = packet.dts = 160 * n
        out.mux(packets)
    transcode("a.nut", "b.3gp")
    with av.open("b.3gp") as result:
        assert [bytes(packet) for packet in result.demux(audio=0) if packet.size] == frames


def test_a_track_without_a_decoder_is_named():
    path = Path(write_clip("a.mov", audio="pcm_alaw", rate=8000))
    path.write_bytes(path.read_bytes().replace(b"alaw", b"apac"))
    assert transcode(path, "b.mov")[1] == "the output lacks audio track 1 (no decoder)"


def test_quicktime_keys_are_kept_or_named():
    tags = {"com.apple.quicktime.location.ISO6709": "+10.0+020.0/", "title": "雨 über"}
    write_clip("a.mov", tags=tags, muxer_options={"movflags": "use_metadata_tags"})
    assert transcode("a.mov", "b.mov")[1] == ""
    with av.open("b.mov") as result:
        assert result.metadata.items() >= tags.items()
    assert transcode("a.mov", "b.avi")[1].endswith("its tags com.apple.quicktime.location.ISO6709")


@pytest.mark.parametrize("offset", [0, 0.96, 1.2, 3000])
@pytest.mark.parametrize("output", ["b.ts", "b.mp4"])
def test_joined_recordings_run_on_in_step(offset, output):
    starts = [1, 1 + offset + (0.04 if 0 < offset < 1 else 0), 1 + 2 * offset + 0.08]
    parts = [Path(write_clip("part.ts", audio="aac", offset=s)).read_bytes() for s in starts]
    Path("a.ts").write_bytes(b"".join(parts))
    assert not transcode("a.ts", output)[0].truncated
    assert_in_step(output, clips=3)
    assert np.ptp(times_of(output)) < 3.6


@pytest.mark.parametrize("output", ["b.mp4", "b.mkv", "b.webm"])
def test_a_damaged_packet_of_sound_is_named(output):
    path = Path(write_clip("a.ts", audio="aac"))
    with av.open(path) as container:
        packets = [bytes(packet) for packet in container.demux(audio=0)]
    content = path.read_bytes()
    first = content.index(packets[0][:7])
    path.write_bytes(content[:first] + b"\0" + content[first + 1 :])
    assert "lacks 1 damaged packets of sound" in transcode(path, output)[1]
    assert_in_step(output)


def test_lost_packets_leave_a_gap_that_is_named():
    whole = Path(write_clip("a.ts", audio="aac", gop_size=5)).read_bytes()
    middle = len(whole) // 188 // 4 * 188
    Path("a.ts").write_bytes(whole[:middle] + whole[middle + 20 * 188 :])
    source, notices = transcode("a.ts", "b.ts")
    assert "data is missing" in notices and not source.truncated
    assert times_of("b.ts")[-1] - times_of("b.ts")[0] == pytest.approx(0.96)
    assert sound_delays("b.ts") == pytest.approx([0], abs=0.025)


@pytest.mark.parametrize(
    ("codec", "clip"),
    [("libx264", {"gop_size": 1}), ("mjpeg", {"pix_fmt": "yuvj420p"}), ("mpeg4", {"gop_size": 1})],
)
def test_a_damaged_frame_is_named(codec, clip):
    path = Path(write_clip("a.mov", codec, **clip))
    with av.open(path) as container:
        packet = list(container.demux())[6]
    content = bytearray(path.read_bytes())
    start = packet.pos + packet.size * 2 // 3  # past JPEG's tables, which vary with the cores
    content[start : start + 64] = b"\xff\x00" * 32
    path.write_bytes(content)
    source, notices = transcode(path, "b.mov")
    assert notices == "damaged frame 7 (0.24 s)"
    assert len(frames_of("b.mov")) == COUNT and not source.truncated


@pytest.mark.parametrize(
    ("name", "clip"),
    [
        ("a.mp4", {"muxer_options": {"movflags": "faststart"}}),
        ("a.mkv", {}),
        ("a.avi", {}),
        ("a.ts", {}),
        ("a.flv", {}),
        ("a.wmv", {"codec": "wmv2"}),
        ("a.mpg", {"codec": "mpeg2video"}),
        ("a.y4m", {"codec": "rawvideo"}),
    ],
)
def test_truncation_is_noticed(name, clip):
    whole = Path(write_clip(name, **clip)).read_bytes()
    assert transcode(name, "b.mkv")[1] == ""
    Path(name).write_bytes(whole[: len(whole) * 2 // 3 + 7])
    source, notices = transcode(name, "b.mkv")
    assert source.truncated
    assert f"as far as frame {len(frames_of('b.mkv'))}" in notices
    with pytest.raises(JddnError, match="truncated"):
        list(read_frames(Path(name)))


def test_sound_that_is_cut_off_within_a_sample_still_plays():
    path = Path(write_clip("a.avi", audio="pcm_s16le"))
    with av.open(path) as container:
        packet = next(p for p in container.demux(audio=0) if p.pts * p.time_base >= 0.39)
    path.write_bytes(path.read_bytes()[: packet.pos + 101])
    assert transcode(path, "b.avi")[0].truncated
    assert sound_of("b.avi")[0][-1] == pytest.approx(0.4, abs=0.001)


@pytest.mark.parametrize(("name", "codec"), [("a.h264", "libx264"), ("a.h265", "libx265")])
def test_raw_streams_keep_their_kind_and_rate(name, codec):
    write_clip(
        name,
        codec,
        format={"libx265": "hevc"}.get(codec),
        options=QUIET_X265 if "5" in codec else None,
    )
    transcode(name, raw := f"b{Path(name).suffix}")
    assert codecs_of(raw) == codecs_of(name)
    transcode(raw, "c.mp4")
    assert times_of("c.mp4") == pytest.approx(np.arange(COUNT) / 25)


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_keeps_its_depth_and_tags(transfer):
    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
    tags = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9}
    options = {"x265-params": f"log-level=none:master-display={display}:max-cll=900,300"}
    write_clip("a.mov", "libx265", options=options, pix_fmt="yuv420p10le", **tags)
    assert transcode("a.mov", "b.mov")[1] == ""
    before, after = frames_of("a.mov")[0], frames_of("b.mov")[0]
    assert (codecs_of("b.mov"), after.format.name) == (["hevc"], "yuv420p10le")
    assert {tag: getattr(after, tag) for tag in tags} == tags
    for kind in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"):
        assert bytes(after.side_data[kind]) == bytes(before.side_data[kind])
    transcode("a.mov", "c.mkv", codec="ffv1")
    assert largest_difference(frames_of("c.mkv")[0].to_ndarray(), before.to_ndarray()) <= 1


@pytest.mark.parametrize(("order", "first"), [("tff", 40), ("bff", 200)])
def test_fields_are_cleaned_apart_in_order_and_woven_again(order, first):
    combed = np.tile(np.uint8([40, 200])[:, None, None], (24, 64, 3))
    with av.open("a.mts", "w", "mpegts") as container:
        stream = container.add_stream("libx264", 25, {"flags": "+ildct"}, width=64, height=48)
        frame = av.VideoFrame.from_ndarray(combed).reformat(format="yuv420p")
        graph = av.filter.Graph()
        buffer = graph.add_buffer(template=frame, time_base=Fraction(1, 25))
        graph.link_nodes(buffer, graph.add("setfield", order), graph.add("buffersink")).configure()
        for frame.pts in range(4):
            graph.vpush(frame)
            container.mux(stream.encode(graph.vpull()))
        container.mux(stream.encode())
    for source, target in (("a.mts", "b.mts"), ("b.mts", "c.mp4")):
        seen = []
        transcode(source, target, lambda field, seen=seen: seen.append(field) or field)
        assert [field.shape for field in seen] == [(24, 64, 3)] * 8
        assert [field.mean() for field in seen[:2]] == pytest.approx([first, 240 - first], abs=2)
    assert all(frame.interlaced_frame for frame in frames_of("c.mp4"))
    assert "deinterlaced" in transcode("a.mts", "d.webm")[1]
    assert len(frames_of("d.webm")) == 4


def test_prores_stays_prores_with_its_transparency():
    alpha = np.tile(np.arange(0, 256, 4, dtype=np.uint8), (48, 1))
    write_clip(
        "a.mov", "prores_ks", pictures=[np.dstack([picture(0), alpha])], pix_fmt="yuva444p10le"
    )
    transcode("a.mov", "b.mov")
    assert codecs_of("b.mov") == ["prores"]
    before, after = (frames_of(name)[0].to_ndarray(format="rgba") for name in ("a.mov", "b.mov"))
    assert np.abs(after - before.astype(int)).max() <= 2
    assert "lacks its transparency" in transcode("a.mov", "b.mp4")[1]


@pytest.mark.parametrize(
    ("size", "red"), [((720, 1280), (63, 102, 240)), ((48, 64), (81, 90, 240))]
)
def test_untagged_video_is_read_as_players_read_it(size, red):
    planes = b"".join(bytes([level]) * (size[0] * size[1]) for level in red)
    Path("a.y4m").write_bytes(b"YUV4MPEG2 W%d H%d F25:1 C444\nFRAME\n" % size[::-1] + planes)
    (frame,) = read_frames(Path("a.y4m"))
    assert frame()[0, 0].tolist() == pytest.approx([255, 0, 0], abs=1)


def test_a_change_of_frame_size_is_scaled_away():
    sizes = [(48, 64), (96, 128)]
    parts = (write_clip("p.ts", pictures=[picture(n, s) for n in range(5)]) for s in sizes)
    Path("a.ts").write_bytes(b"".join(Path(part).read_bytes() for part in parts))
    assert "scaled to 64×48" in transcode("a.ts", "b.mp4")[1]
    assert [frame.width for frame in frames_of("b.mp4")] == [64] * 10


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.avi"])
def test_a_part_keeps_its_sound_in_step(name):
    pictures = [picture(n) for n in range(4 * COUNT)]
    write_clip(name, audio="pcm_s16le" if "avi" in name else "aac", pictures=pictures, gop_size=10)
    transcode(name, output := f"b{Path(name).suffix}", start=2.2, duration=1)
    assert_in_step(output)
    assert np.ptp(sound_of(output)[0]) == pytest.approx(1, abs=0.06)


def test_an_error_in_the_processor_ends_the_pipeline():
    with pytest.raises(ZeroDivisionError):
        transcode(write_clip("a.mp4"), "b.mp4", lambda _: 1 / 0)


@pytest.fixture(scope="module")
def samples():
    def clip(format, **options):
        file = write_clip(io.BytesIO(), format=format, pictures=[picture(0)] * 6, **options)
        return file.getvalue()

    formats = ("mp4", "matroska", "mpegts", "flv")
    return [clip(format, audio="aac") for format in formats] + [
        clip(format, audio="mp2") for format in ("avi", "vob", "asf")
    ]


@given(st.data())
def test_any_damage_gives_rising_frames_or_a_refusal(samples, tmp_path_factory, data):
    content = bytearray(data.draw(st.sampled_from(samples)))
    places = st.integers(0, len(content) - 1)
    for place, byte in data.draw(st.lists(st.tuples(places, st.integers(0, 255)), max_size=20)):
        content[place] = byte
    folder = tmp_path_factory.mktemp("damage")
    (folder / "a").write_bytes(content)
    with suppress(JddnError):
        transcode(folder / "a", folder / "b.mkv")
        assert (np.diff(times_of(folder / "b.mkv")) >= 0).all()


@given(
    st.sampled_from([b"RIFF", b"\0\0\0\x08ftyp", b"\0\0\x01\xba", b"FLV\x08filesize\0"]),
    st.binary(),
)
def test_any_header_gives_a_size(start, rest):
    assert stated_size(io.BytesIO(start + rest)) >= 0

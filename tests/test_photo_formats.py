"""HEIC, the many kinds of TIFF, and damage."""

import functools
import io
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from helpers import largest_difference, psnr, rainy_photo, run, shown, visible_files
from jddn import JddnError
from jddn.media import pictures
from picture_files import (
    ARTIST,
    camera_exif,
    converted,
    heic_file,
    jpeg_with,
    opened,
    png_with,
    saved,
    tiff_file,
    xmp_packet,
)

RGB = rainy_photo()
DEEP = RGB * np.uint16(257)


def test_heic_becomes_jpeg_or_avif(derainer):
    Path("in").mkdir()
    Path("in/a.HEIC").write_bytes(heic_file(exif=camera_exif()))
    Path("in/deep.heic").write_bytes(heic_file(DEEP))
    Path("in/clear.heic").write_bytes(heic_file(np.dstack([RGB, RGB[..., 0]])))
    Path("in/misnamed.heic").write_bytes(saved("JPEG"))
    lines = run("in").stderr
    assert visible_files("derained") == ["a.jpg", "clear.avif", "deep.avif", "misnamed.jpg"]
    assert "a.HEIC: written as JPEG" in lines
    assert "deep.heic: written as AVIF" in lines
    upright = pictures.read_rgb(Path("in/a.HEIC"))
    assert psnr(upright, np.rot90(RGB, -1)) > 35
    assert psnr(shown("derained/a.jpg"), derainer(upright)) > 37
    assert ARTIST.encode() in Path("derained/a.jpg").read_bytes()
    assert 255 < imagecodecs.imread("derained/deep.avif").max() < 1024


@pytest.mark.parametrize("orientation", range(1, 9))
def test_heic_is_turned_once(orientation):
    source = heic_file(exif=camera_exif(orientation=orientation))
    expected = shown(io.BytesIO(saved("PNG", exif=camera_exif(orientation=orientation))))
    assert psnr(shown(io.BytesIO(converted(source)[0])), expected) > 35


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIC"])
def test_the_header_gives_the_upright_size(format):
    exif = Image.Exif()
    exif[274] = 8
    content = heic_file(exif=exif.tobytes()) if format == "HEIC" else saved(format, exif=exif)
    assert pictures.measure(io.BytesIO(content)) == (64, 48)


@pytest.mark.parametrize(
    "options",
    [
        *({"compression": name} for name in ("lzw", "packbits", "zstd", "lzma")),
        {"compression": "zlib", "predictor": True, "tile": (16, 32)},
        {"bigtiff": True, "byteorder": ">"},
    ],
)
@pytest.mark.parametrize("pixels", [RGB, DEEP], ids=["8", "16"])
@pytest.mark.parametrize("planar", [False, True])
def test_tiff_layouts(options, pixels, planar):
    stored = np.moveaxis(pixels, 2, 0) if planar else pixels
    layout = "separate" if planar else "contig"
    result, notices = converted(tiff_file(stored, photometric=2, planarconfig=layout, **options))
    assert np.array_equal(tifffile.imread(io.BytesIO(result)), pixels)
    assert not notices


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("P", "tiff_lzw"), ("RGB", "jpeg"), ("YCbCr", "jpeg"), ("YCbCr", "raw")],
)
def test_tiff_looks_as_it_does_in_pillow(mode, compression):
    image = Image.fromarray(RGB).convert(mode)
    image.save("a.tif", compression=compression)
    expected = shown("a.tif") if compression == "jpeg" else image.convert("RGB")
    assert psnr(pictures.read_rgb(Path("a.tif")), expected) > 42


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (~DEEP[..., 0], {"photometric": "miniswhite"}, DEEP[..., 0]),
        (DEEP >> 4, {"bitspersample": 12}, DEEP),
        (np.dstack([~DEEP, 0 * DEEP[..., 0]]), {"photometric": "separated"}, DEEP),
        (np.dstack([DEEP // 2, 0 * DEEP[..., 0] + 2**15]), {"extrasamples": [1]}, DEEP),
        (RGB / np.float32(255), {"photometric": "rgb"}, DEEP),
        (DEEP * np.uint32(65537), {"photometric": "rgb"}, DEEP),
    ],
    ids=["inverted", "12 bits", "CMYK", "premultiplied", "float", "32 bits"],
)
def test_deep_tiff(stored, options, expected):
    assert largest_difference(pictures.decode(tiff_file(stored, **options)).pixels, expected) <= 16


def test_lab_tiff():
    steel_blue = np.full((8, 8, 3), (133, 256 - 8, 256 - 33), np.uint8)
    pixels = pictures.decode(tiff_file(steel_blue, photometric="cielab")).pixels
    assert np.abs(pixels - np.array([70, 130, 180])).max() <= 4


@pytest.mark.parametrize("place", ["before", "after", "inside"])
def test_a_tiffs_preview_is_left_behind(place):
    pages = [(RGB, {"subifds": int(place == "inside")}), (RGB[::4, ::4], {"subfiletype": 1})]
    with tifffile.TiffWriter("a.tif") as writer:
        for pixels, options in pages[:: -1 if place == "before" else 1]:
            writer.write(pixels, **options)
    result, notices = converted(Path("a.tif").read_bytes())
    assert np.array_equal(tifffile.imread(io.BytesIO(result)), RGB)
    assert (opened(result).n_frames, notices) == (1, "")


def test_a_maps_infrared_band_and_empty_border_stay():
    stored = np.dstack([RGB, ~RGB[..., 0]])
    stored[:, :20:2] = 0
    no_data = (42113, "s", 0, "0", True)
    tifffile.imwrite("a.tif", stored, photometric="rgb", extrasamples=[0], extratags=[no_data])
    assert "without cleaning" in run("a.tif", "--compare").stderr
    with tifffile.TiffFile("derained/a.tif") as result:
        assert result.pages[0].extrasamples == (0,)
        assert np.array_equal(result.asarray()[..., 3], stored[..., 3])
        assert not result.asarray()[:, :20:2].any()
    assert tifffile.imread("derained/a.compare.tif").shape == (48, 128, 4)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (tiff_file(RGB.astype(np.float32), photometric="rgb"), "outside 0 to 1"),
        (tiff_file(RGB.astype(np.int16), photometric="rgb"), "signed"),
        (tiff_file(extratags=[(50706, "B", 4, (1, 4, 0, 0), True)]), "camera raw"),
    ],
    ids=["float", "signed", "DNG"],
)
def test_tiff_that_is_no_photo_is_refused(content, cause):
    with pytest.raises(JddnError, match=cause):
        pictures.decode(content)


def test_twelve_bit_jpeg():
    source = imagecodecs.jpeg8_encode(DEEP >> 4, 98, bitspersample=12, subsampling="444")
    assert psnr(pictures.decode(bytes(source)).pixels / 257, RGB) > 38
    assert converted(bytes(source))[1] == "rounded from 12 to 8 bits"


@pytest.mark.parametrize(
    ("content", "length"),
    [(saved("JPEG"), 2), (saved("JPEG", progressive=True), 2), (saved("PNG"), 12)],
    ids=["JPEG", "progressive", "PNG"],
)
def test_a_missing_end_marker_costs_nothing(content, length):
    result, notices = converted(content[:-length])
    assert result == converted(content)[0]
    assert notices == "its end marker is missing, but the picture is whole"


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_a_truncated_picture_is_cleaned_as_far_as_it_goes(derainer, format):
    whole = saved(format, rainy_photo(160, 96))
    path = Path(f"a.{format.lower()}")
    path.write_bytes(whole[: len(whole) * 3 // 4])
    assert f"{path}: damaged: the file is truncated" in run(path, status=1).stderr
    assert psnr(shown("derained" / path)[:48], derainer(shown(io.BytesIO(whole)))[:48]) > 28
    with pytest.raises(JddnError, match="truncated"):
        pictures.read_rgb(path)


def test_a_progressive_jpeg_that_lacks_its_last_scan_is_truncated():
    whole = saved("JPEG", progressive=True)
    assert pictures.decode(whole[: whole.rindex(b"\xff\xc4")], salvage=True).truncated


def test_damage_inside_the_pixels_is_named(capfd):
    jpeg, png = saved("JPEG"), bytearray(saved("PNG"))
    png[-200] ^= 1
    for content in (jpeg[:900] + jpeg[1200:], bytes(png)):
        assert converted(content)[1].startswith("damaged")
        with pytest.raises(JddnError, match="damaged"):
            pictures.decode(content)
    assert capfd.readouterr().err == ""


def test_a_damaged_text_chunk_does_not_stop_a_png():
    result, notices = converted(png_with((b"tEXt", b"Title\0Rain")).replace(b"Rain", b"Ruin"))
    assert np.array_equal(opened(result), RGB)
    assert notices == "the output lacks its damaged tEXt chunk"


@functools.cache
def rich_files():
    blocks = {"xmp": xmp_packet('tiff:Orientation="3"'), "exif": camera_exif()}
    iptc = (0xED, b"Photoshop 3.0\x008BIM\4\4\0\0\0\0\0\6\x1c\2\x78\0\1a")
    jpeg = jpeg_with((0xE1, blocks["exif"]), iptc, (0xFE, b"Wet"), pixels=RGB[:8, :8])
    formats = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "BMP")
    return [converted(jpeg, format)[0] for format in formats] + [heic_file(**blocks)]


@settings(max_examples=300)
@given(
    st.integers(0, 6),
    st.lists(st.tuples(st.integers(0, 900), st.binary(min_size=1, max_size=2)), max_size=3),
    st.none() | st.integers(0, 900),
    st.sampled_from(["JPEG", "PNG", "WEBP", "TIFF"]),
)
def test_a_mangled_file_gives_a_sound_one_or_a_refusal(index, edits, end, target):
    content = bytearray(rich_files()[index])
    for at, data in edits:
        content[at % len(content) : at % len(content) + len(data)] = data
    file, result = io.BytesIO(content[:end]), None
    with suppress(JddnError):
        if max(pictures.measure(file)) <= 1000:
            result, _ = converted(file.read(), target)
    if result:
        again = pictures.decode(result)
        assert (
            again.pixels.shape[:2] == pictures.decode(file.getvalue(), salvage=True).rgb.shape[:2]
        )
        assert not again.metadata.exif.damaged


def test_the_rest_of_the_process_is_left_alone():
    Path("a.heic").write_bytes(heic_file())
    Path("a.tif").write_bytes(tiff_file())
    program = """
import logging, pathlib, warnings, cv2
from PIL import Image
Image.init()
Image.MAX_IMAGE_PIXELS = 100
def state():
    return (Image.MAX_IMAGE_PIXELS, dict(Image.OPEN), list(warnings.filters),
            cv2.utils.logging.getLogLevel(), list(logging.getLogger("tifffile").filters))
before = state()
from jddn.media import pictures
for name in ("a.heic", "a.tif"):
    picture = pictures.decode(pathlib.Path(name).read_bytes())
    for format in set(pictures.FORMATS.values()):
        assert pictures.decode(pictures.encode(picture, format)).pixels.shape == (48, 64, 3)
assert state() == before
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")

import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from helpers import psnr, rainy_photo, run, save, shown
from jddn.media import pictures

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ALPHA = np.random.default_rng(0).integers(0, 256, (48, 64), np.uint8)


def cleaned(path, *options):
    run(path, *options)
    return Path("derained") / Path(path).name


def failure(path, *options):
    message = run(path, *options, status=1).stderr.splitlines()[0]
    assert str(path) in message
    assert not (Path("derained") / Path(path).name).exists()
    return message


@pytest.mark.parametrize(
    "name", ["a.JPG", "a.png", "a.WebP", "a.tiff", "a.bmp", "a.avif", "雨 #%.jpeg"]
)
def test_the_format_is_kept_with_no_visible_loss(derainer, name):
    output = cleaned(save(name))
    with Image.open(output) as result, Image.open(name) as source:
        assert result.format == source.format
    floor = 100 if output.suffix in (".png", ".tiff", ".bmp") else 37
    assert psnr(shown(output), derainer(shown(name))) > floor


@pytest.mark.parametrize("size", [(1, 1), (3, 4000), (4000, 3), (9, 7)])
def test_extreme_sizes(size):
    assert shown(cleaned(save("a.png", rainy_photo(*size)))).shape == (*size, 3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "avif"])
def test_grey_stays_grey(suffix):
    with Image.open(cleaned(save(f"a.{suffix}", rainy_photo()[..., 1]))) as result:
        assert result.mode == "L"


def test_grey_stored_as_colour_gains_no_tint():
    result = shown(cleaned(save("a.webp", rainy_photo()[..., 1], lossless=True)))
    assert (result == result[..., :1]).all()


@pytest.mark.parametrize("suffix", ["png", "webp", "tif", "avif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_alpha_is_kept_exactly(derainer, suffix, channels):
    source = save(f"a.{suffix}", np.dstack([rainy_photo()[..., :channels], ALPHA]))
    result, original = shown(cleaned(source), "RGBA"), shown(source, "RGBA")
    assert np.array_equal(result[..., 3], original[..., 3])
    assert psnr(result[..., :3], derainer(original[..., :3])) > 30  # not premultiplied


def test_alpha_survives_bmp():
    cv2.imwrite("a.bmp", np.dstack([rainy_photo(), ALPHA]))
    assert np.array_equal(shown(cleaned("a.bmp"), "RGBA")[..., 3], ALPHA)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_sixteen_bits_stay_sixteen_bits(exact, suffix, channels):
    noise = np.random.default_rng(0).integers(0, 256, (48, 64, 4), np.uint16)
    deep = (np.dstack([rainy_photo(), ALPHA]).astype(np.uint16) * 256 + noise)[..., :channels]
    cv2.imwrite(f"a.{suffix}", deep)
    result = np.atleast_3d(cv2.imread(cleaned(f"a.{suffix}"), cv2.IMREAD_UNCHANGED))
    assert (result.dtype, result.shape) == (np.uint16, deep.shape)
    assert np.array_equal(result[..., 3:], deep[..., 3:])
    if channels > 1:
        assert np.array_equal(result[..., 2::-1], exact(deep[..., 2::-1]))


def test_sixteen_bit_grey_with_alpha():
    grey, alpha = rainy_photo()[..., 1] * np.uint16(251), ALPHA * np.uint16(253)
    Path("a.png").write_bytes(pictures.encode(pictures.Picture(grey, alpha), "PNG"))
    assert np.array_equal(cv2.imread("a.png", cv2.IMREAD_UNCHANGED)[..., 0], grey)
    result = pictures.decode(cleaned("a.png").read_bytes())
    assert result.pixels.shape == grey.shape
    assert np.array_equal(result.alpha, alpha)


def test_ten_bit_avif_stays_ten_bits():
    cv2.imwrite("a.avif", rainy_photo().astype(np.uint16) * 4, [cv2.IMWRITE_AVIF_DEPTH, 10])
    result = cv2.imread(cleaned("a.avif"), cv2.IMREAD_UNCHANGED)
    assert 255 < result.max() < 1024


@pytest.mark.parametrize(
    ("mode", "name"), [("P", "a.png"), ("CMYK", "a.jpg"), ("CMYK", "a.tif"), ("1", "a.png")]
)
def test_palette_and_cmyk_look_the_same(derainer, mode, name):
    Image.fromarray(rainy_photo()).convert(mode).save(name)
    assert psnr(shown(cleaned(name)), derainer(shown(name))) > 35


def test_a_palettes_transparency_becomes_alpha():
    Image.fromarray(rainy_photo()).quantize(16).save("a.png", transparency=3)
    assert np.array_equal(shown(cleaned("a.png"), "RGBA")[..., 3], shown("a.png", "RGBA")[..., 3])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif"])
def test_orientations_are_processed_upright(derainer, suffix, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    source = save(f"a.{suffix}", exif=exif)
    assert psnr(shown(cleaned(source)), derainer(shown(source))) > 37


@pytest.mark.parametrize("orientation", [3, 6, 7])
def test_a_turned_sixteen_bit_tiff_keeps_its_profile(exact, orientation):
    deep = rainy_photo().astype(np.uint16) * 257
    tifffile.imwrite("a.tif", deep, iccprofile=SRGB, extratags=[(274, "H", 1, orientation)])
    with tifffile.TiffFile(cleaned("a.tif")) as result:
        assert result.pages[0].iccprofile == SRGB
        assert np.array_equal(result.asarray(), exact(shown("a.tif").astype(np.uint16) * 257))


@pytest.mark.parametrize("source", ["jpg", "png", "webp", "tif", "avif"])
@pytest.mark.parametrize("target", ["jpg", "png", "webp", "tif", "avif"])
def test_exif_and_profile_carry_over(source, target):
    exif = Image.Exif()
    exif[ExifTags.Base.Make], exif[ExifTags.Base.Orientation] = "Acme", 6
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2020:01:02 03:04:05"}
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (1.0, 2.0, 3.0)}
    run(save(f"a.{source}", exif=exif.tobytes(), icc_profile=SRGB), "--format", target)
    with Image.open(f"derained/a.{target}") as result:
        kept = result.getexif()
        assert result.info["icc_profile"] == SRGB
        assert kept[ExifTags.Base.Make] == "Acme"
        assert kept.get_ifd(ExifTags.IFD.Exif)[36867] == "2020:01:02 03:04:05"
        assert kept.get_ifd(ExifTags.IFD.GPSInfo)[2] == (1, 2, 3)


def test_png_gamma_carries_over():
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 55555))
    with Image.open(cleaned(save("a.png", pnginfo=chunks))) as result:
        assert result.info["gamma"] == 0.55555


def test_content_decides_the_format_not_the_name():
    save("in/a.jpg", format="PNG")
    save("in/no extension", format="JPEG")
    run("in")
    assert Path("derained/a.jpg").read_bytes().startswith(b"\x89PNG")
    assert Path("derained/no extension").read_bytes().startswith(b"\xff\xd8")


@pytest.mark.parametrize("suffix", ["png", "webp", "tif", "avif"])
def test_extra_frames_are_refused(suffix):
    save(f"a.{suffix}", save_all=True, append_images=[Image.fromarray(rainy_photo(seed=1))])
    assert "2 pages or frames" in failure(f"a.{suffix}")


def test_a_phone_jpeg_is_cleaned_and_its_attachment_named():
    save("a.jpg", format="MPO", save_all=True, append_images=[Image.new("L", (8, 8))])
    assert "lacks its HDR gain or depth map" in run("a.jpg").stderr


def test_transparency_is_not_dropped_for_jpeg():
    save("a.png", np.dstack([rainy_photo(), ALPHA]))
    assert "transparency" in failure("a.png", "--format", "jpg")


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "bmp", "avif"])
@pytest.mark.parametrize("share", [0, 0.005, 0.6])
def test_a_truncated_file_is_named_with_its_cause(suffix, share):
    path = save(f"a.{suffix}", rainy_photo(100, 100))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    line = run(path, status=1).stderr.splitlines()[0]
    assert line.startswith(f"{path}: {'damaged' if share else 'the file is empty'}")


def test_an_oversized_file_is_refused_from_its_header():
    png = bytearray(save("a.png").read_bytes())
    png[16:24] = struct.pack(">II", 20000, 20000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    Path("a.png").write_bytes(png)
    assert "limit of 200 megapixels" in failure("a.png")


def test_standard_input_and_output(derainer):
    result = run("-", input=save("a.png").read_bytes())
    assert np.array_equal(shown(io.BytesIO(result.stdout_bytes)), derainer(rainy_photo()))
    assert run("a.png", "-o", "-", "--format", "jpg").stdout_bytes.startswith(b"\xff\xd8")
    run("-", "-o", "b.png", input=Path("a.png").read_bytes())
    assert Path("b.png").read_bytes() == result.stdout_bytes


def test_compare_and_layers_write_the_apis_pictures(derainer):
    run(save("a.png"), "--compare", "--layers", "--keep-mist")
    layers = derainer.layers(rainy_photo(), keep_mist=True)
    assert np.array_equal(shown("derained/a.compare.png"), np.hstack([rainy_photo(), layers.clean]))
    assert np.array_equal(shown("derained/a.rain.png", "L"), layers.rain)
    assert np.array_equal(shown("derained/a.mist.png", "L"), layers.mist)
    assert (shown("derained/a.light.png") == layers.light).all()

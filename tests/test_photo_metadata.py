import hashlib
import io
import struct
import zlib
from xml.etree import ElementTree

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageCms, IptcImagePlugin

from helpers import largest_difference, rainy_photo
from jddn import JddnError
from jddn.media import pictures
from jddn.media.pictures.metadata.exif import GPS, MAIN, PHOTO, Exif, Field
from picture_files import (
    ARTIST,
    camera_exif,
    converted,
    heic_file,
    jpeg_with,
    opened,
    png_chunks,
    png_with,
    saved,
    tiff_file,
    xmp_packet,
)

TARGETS = ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"]
XMP, EXTENSION = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
DC = "{http://purl.org/dc/elements/1.1/}"
GEO_TAGS = {33550: (0.5, 0.5, 0.0), 33922: (0.0, 0.0, 0.0, 500000.25, 4e6, 0.0)}


def resource(code, data):
    return struct.pack(">4sHHI", b"8BIM", code, 0, len(data)) + data + bytes(len(data) % 2)


def text_tag(content, tag):
    return opened(content).getexif()[tag].encode("latin-1").decode()


def looks(content):
    """In sRGB."""
    image = opened(content)
    profile, srgb = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
    return np.asarray(ImageCms.profileToProfile(image, profile, srgb, outputMode="RGB"))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("target", TARGETS)
def test_exif_keeps_its_bytes_and_loses_what_is_stale(order, target):
    result, notices = converted(jpeg_with((0xE1, camera_exif(order))), target)
    image = opened(result)
    assert (image.size, notices) == ((48, 64), "")
    assert text_tag(result, 315) == ARTIST
    assert image.getexif().get(274, 1) == 1
    photo = image.getexif().get_ifd(PHOTO)
    assert (photo[40962], photo[40963]) == (48, 64)
    assert b"THUMBNAIL" not in result
    block = result if target == "TIFF" else image.info["exif"].removeprefix(b"Exif\0\0")
    assert block[400:410] == b"maker note"


@pytest.mark.parametrize("format", TARGETS)
def test_exif_comes_back_out_of_every_format(format):
    there, _ = converted(jpeg_with((0xE1, camera_exif(">"))), format)
    back, _ = converted(there, "JPEG")
    assert text_tag(back, 315) == ARTIST
    assert opened(back).getexif().get_ifd(PHOTO)[37500] == b"maker note"


fields = st.dictionaries(
    st.integers(41000, 42000), st.builds(Field, st.sampled_from([1, 2, 7]), st.binary(max_size=40))
)


@given(st.sampled_from("<>"), fields, fields, fields, st.integers(8, 600))
def test_any_tags_survive_being_laid_out_around_a_maker_note(order, main, photo, gps, offset):
    exif = Exif(order)
    note = Field(7, b"maker note!", offset)
    exif.directories |= {MAIN: main, PHOTO: photo | {37500: note}, GPS: gps}
    again = Exif.from_block(exif.to_bytes())
    assert not again.damaged
    assert again.directories[PHOTO][37500] == note
    for name, tags in exif.directories.items():
        assert {t: f[:2] for t, f in again.directories[name].items()} == {
            t: f[:2] for t, f in tags.items()
        }


def test_exif_too_large_for_jpeg_loses_only_its_largest_tag():
    tags = [(65000, "B", 70000, bytes(70000), True), (315, "s", 0, "Ann", True)]
    result, notices = converted(tiff_file(extratags=tags), "JPEG")
    assert text_tag(result, 315) == "Ann"
    assert "EXIF tag 65000" in notices


def test_damaged_exif_is_named_and_the_rest_kept():
    result, notices = converted(jpeg_with((0xE1, camera_exif()[:210])))
    assert text_tag(result, 315) == ARTIST
    assert "damaged EXIF" in notices


@pytest.mark.parametrize("through", TARGETS)
def test_iptc_is_kept_or_named(through):
    caption = ARTIST.encode()
    iptc = b"\x1c\x02\x78" + len(caption).to_bytes(2) + caption
    block = resource(0x040C, b"THUMBNAIL") + resource(0x0404, iptc) + resource(0x07D0, b"path")
    there, notices = converted(jpeg_with((0xED, b"Photoshop 3.0\0" + block)), through)
    if through in ("WEBP", "AVIF"):
        assert "its IPTC" in notices
        return
    back = opened(converted(there, "JPEG")[0])
    assert IptcImagePlugin.getiptcinfo(back) == {(2, 120): caption}
    assert (back.info["photoshop"].keys(), notices) == ({0x0404, 0x07D0}, "")


@pytest.mark.parametrize("target", TARGETS)
def test_xmp_keeps_its_text_and_loses_what_is_stale(target):
    title = f"<dc:title>{ARTIST}</dc:title>"
    packet = xmp_packet(
        "tiff:Orientation='6' exif:PixelXDimension='64'",
        f"<xmp:Thumbnails><rdf:Alt/></xmp:Thumbnails>{title}<tiff:ImageLength>48</tiff:ImageLength>",
    )
    result, _ = converted(jpeg_with((0xE1, XMP + packet)), target)
    assert opened(result).info["xmp"] == xmp_packet(
        "exif:PixelXDimension='48'", f"{title}<tiff:ImageLength>64</tiff:ImageLength>"
    )


def with_extended_xmp(parts=(1, 0)):
    extension = xmp_packet(elements=f"<dc:source>{'雨' * 30000}</dc:source>")
    name = hashlib.md5(extension).hexdigest().upper()
    head = EXTENSION + name.encode() + len(extension).to_bytes(4)
    packet = xmp_packet(f'xmpNote:HasExtendedXMP="{name}"', "<dc:title>Storm</dc:title>")
    pieces = [head + (n * 60000).to_bytes(4) + extension[n * 60000 :][:60000] for n in parts]
    return jpeg_with(*((0xE1, data) for data in [XMP + packet, *pieces])), extension


def extension_of(content):
    """Checked against the name that the main packet gives it."""
    image = opened(content)
    parts = [data[len(EXTENSION) :] for _, data in image.applist if data.startswith(EXTENSION)]
    extension = b"".join(part[40:] for part in parts)
    name = hashlib.md5(extension).hexdigest().upper().encode()
    assert name in image.info["xmp"]
    assert {part[:32] for part in parts} == {name}
    return extension


def test_extended_xmp_stays_extended_in_jpeg():
    source, extension = with_extended_xmp()
    assert extension_of(converted(source)[0]) == extension


@pytest.mark.parametrize("target", TARGETS[1:])
def test_extended_xmp_becomes_one_packet_elsewhere(target):
    packet = opened(converted(with_extended_xmp()[0], target)[0]).info["xmp"]
    tree = ElementTree.fromstring(packet)
    assert (tree.findtext(f".//{DC}title"), tree.findtext(f".//{DC}source")) == (
        "Storm",
        "雨" * 30000,
    )
    assert b"HasExtendedXMP" not in packet


def test_half_an_extension_is_named_and_not_pointed_to():
    result, notices = converted(with_extended_xmp(parts=[0])[0])
    assert "damaged extended XMP" in notices
    assert b"HasExtendedXMP" not in result


def test_large_xmp_is_kept():
    packet = xmp_packet(elements=f"<dc:source>{'x' * 3_000_000}</dc:source>")
    source = png_with((b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(packet)))
    assert opened(converted(source)[0]).info["xmp"] == packet
    assert extension_of(converted(source, "JPEG")[0]) == packet


def test_text_that_inflates_without_end_is_left_out():
    bomb = b"Comment\0\0" + zlib.compress(bytes(70 * 2**20), 1)
    result, notices = converted(png_with((b"zTXt", bomb)))
    assert "64 MiB" in notices
    assert len(result) < 20000


TEXTS = [
    (b"tEXt", "Author\0Jos\xe9".encode("latin-1")),
    (b"tEXt", b"dpi\x00300"),
    (b"zTXt", b"Description\0\0" + zlib.compress(b"Wet")),
    (b"iTXt", f"Copyright\0\0\0zh\0版权\0{ARTIST}".encode()),
]


def test_png_chunks_are_copied():
    chunks = [(b"cICP", b"\x09\x10\0\1"), (b"cLLI", bytes(8)), (b"prVt", b"mine"), *TEXTS]
    result, notices = converted(png_with(*chunks, (b"prVT", b"true of the old pixels")))
    assert png_chunks(result)[1 : 1 + len(chunks)] == chunks
    assert notices == "the output lacks its prVT chunk"


@pytest.mark.parametrize("target", ["JPEG", "WEBP", "TIFF", "AVIF"])
def test_png_text_moves_into_exif_or_is_named(target):
    result, notices = converted(png_with(*TEXTS), target)
    assert [text_tag(result, tag) for tag in (315, 270, 33432)] == ["José", "Wet", ARTIST]
    if target == "JPEG":
        assert (opened(result).info["comment"], notices) == (b"dpi: 300", "")
    else:
        assert notices == "the output lacks its text 'dpi'"


def test_imagemagicks_exif_in_png_text_is_obeyed():
    block = camera_exif()
    text = f"Raw profile type exif\0\nexif\n{len(block):8}\n{block.hex('\n', -36)}\n"
    result, _ = converted(png_with((b"tEXt", text.encode())))
    assert (opened(result).size, text_tag(result, 315)) == ((48, 64), ARTIST)


def test_a_jpegs_comment_and_own_segments():
    source = jpeg_with((0xFE, ARTIST.encode()), (0xE5, b"maker"), (0xEB, b"JP\0\1signed"))
    result, notices = converted(source)
    assert opened(result).applist[1:] == [("COM", ARTIST.encode()), ("APP5", b"maker")]
    assert notices == "the output lacks its content credentials"
    result, notices = converted(source, "PNG")
    assert opened(result).text == {"Comment": ARTIST}
    assert "APP5" in notices


def test_a_motion_clip_is_named_and_no_longer_promised():
    source = jpeg_with((0xE1, XMP + xmp_packet('GCamera:MotionPhoto="1"'))) + b"the clip"
    result, notices = converted(source)
    assert notices == "the output lacks its motion clip"
    assert b"MotionPhoto" not in result
    assert "8 bytes that follow" in converted(saved("JPEG") + b"anything")[1]


@pytest.mark.parametrize("target", [*TARGETS, "BMP"])
def test_resolution_is_kept(target):
    there, _ = converted(saved("PNG", dpi=(300, 150)), target)
    assert opened(converted(there, "JPEG")[0]).info["dpi"] == (300, 150)


def test_bmp_names_what_it_cannot_hold():
    source = saved("JPEG", exif=camera_exif(), icc_profile=imagecodecs.cms_profile("displayp3"))
    assert converted(source, "BMP")[1] == "the output lacks its EXIF, its colour profile"


@pytest.mark.parametrize("options", [{}, {"bigtiff": True, "byteorder": ">"}])
@pytest.mark.parametrize("orientation", [1, 6, 7])
def test_georeferencing_still_fits_the_stored_pixels(options, orientation):
    tags = [(tag, "d", len(values), values, True) for tag, values in GEO_TAGS.items()]
    source = tiff_file(extratags=[*tags, (274, "H", 1, orientation, True)], **options)
    with tifffile.TiffFile(io.BytesIO(converted(source)[0])) as result:
        page = result.pages[0]
        assert {tag: page.tags[tag].value for tag in GEO_TAGS} == GEO_TAGS
        assert page.tags.valueof(274, 1) == orientation
        assert np.array_equal(result.asarray(), rainy_photo())
    assert "georeferencing" in converted(source, "PNG")[1]


def test_a_grey_profile_is_applied_where_the_output_is_rgb():
    profile = imagecodecs.cms_profile("gray", gamma=1.8)
    source = saved("PNG", rainy_photo()[..., 1], icc_profile=profile)
    assert opened(converted(source, "JPEG")[0]).info["icc_profile"] == profile
    result = opened(converted(source, "WEBP")[0])
    assert "icc_profile" not in result.info
    assert largest_difference(np.asarray(result), looks(source)) <= 1
    result, notices = converted(saved("PNG", icc_profile=profile))
    assert "icc_profile" not in opened(result).info
    assert "colour profile" in notices


@pytest.mark.parametrize(
    ("chunk", "name"),
    [((b"cICP", b"\x0c\x0d\0\1"), "displayp3"), ((b"gAMA", (100_000).to_bytes(4)), "linearrgb")],
)
def test_png_colour_chunks_become_a_profile(chunk, name):
    expected = looks(saved("PNG", icc_profile=imagecodecs.cms_profile(name)))
    assert largest_difference(looks(converted(png_with(chunk), "TIFF")[0]), expected) <= 1


def test_a_wide_gamut_heic_gets_a_profile():
    source = heic_file(color_primaries=12, transfer_characteristics=13)
    assert ImageCms.getOpenProfile(
        io.BytesIO(opened(converted(source)[0]).info["icc_profile"])
    ).profile.red_primary[1][:2] == pytest.approx((0.68, 0.32), abs=0.005)


@pytest.mark.parametrize("deep", [False, True])
@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_stays_hdr(deep, transfer):
    pixels = rainy_photo() * np.uint16(257) if deep else rainy_photo()
    source = heic_file(pixels, color_primaries=9, transfer_characteristics=transfer)
    avif, _ = converted(source)
    tags = pillow_heif.open_heif(avif).info["nclx_profile"]
    assert (tags["color_primaries"], tags["transfer_characteristics"]) == (9, transfer)
    assert (b"cICP", bytes([9, transfer, 0, 1])) in png_chunks(converted(avif, "PNG")[0])
    with pytest.raises(JddnError, match="HDR"):
        converted(source, "JPEG")


@pytest.mark.parametrize("deep", [False, True])
def test_avif_holds_a_profile_beside_its_colour_tags(deep):
    profile = imagecodecs.cms_profile("rec2020")
    pixels = rainy_photo() * np.uint16(257) if deep else rainy_photo()
    source = heic_file(pixels, icc_profile=profile)
    picture = pictures.decode(source)
    picture.metadata.cicp = (9, 18)
    result, _ = converted(pictures.encode(picture, "AVIF"))
    assert opened(result).info["icc_profile"] == profile
    assert b"colrnclx\0\x09\0\x12" in result


def test_encoding_leaves_the_picture_as_it_was():
    picture = pictures.decode(jpeg_with((0xE1, camera_exif())))
    first = pictures.encode_with_notices(picture, "JPEG")
    pictures.encode(picture, "TIFF")
    pictures.encode(picture, "BMP")
    assert pictures.encode_with_notices(picture, "JPEG") == first

"""The web sample, in Chromium."""

import functools
import io
import re
import shutil
import struct
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, PngImagePlugin
from playwright.sync_api import sync_playwright

from helpers import ROOT, largest_difference, photo, psnr, save, shown, with_mist, with_rain
from jddn import Derainer, model_path
from jddn.models import catalog

pytestmark = pytest.mark.hosts

Tag = ExifTags.Base
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
UNREADABLE = (
    "This file is damaged, or is not a picture that this browser reads. Few read HEIC or TIFF."
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("site")


@pytest.fixture(scope="module")
def site(folder):
    ignore = shutil.ignore_patterns("models")
    shutil.copytree(ROOT / "samples/web", folder, ignore=ignore, dirs_exist_ok=True)
    shutil.copy(model_path(), folder / "model.onnx")
    install = [shutil.which("npm"), "install", "--no-audit", "--no-fund"]
    subprocess.run(install, cwd=folder, check=True, timeout=400)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def context():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        yield browser.new_context()


@pytest.fixture
def page(context, site):
    requests = []
    with context.new_page() as page:
        page.set_default_timeout(120_000)
        page.on("request", lambda request: requests.append(request))
        page.goto(site)
        yield page
    context.unroute_all()
    assert all(r.method == "GET" and r.url.removeprefix("blob:").startswith(site) for r in requests)


@pytest.fixture
def add_models(page, folder):
    def add(*models):
        subprocess.run([sys.executable, folder / "add_models.py", *models], check=True)
        page.reload()
        page.wait_for_selector("#model")
        return page.locator("#model option").all_inner_texts()

    yield add
    shutil.rmtree(folder / "models")


def scene(height=48, width=64):
    return with_rain(with_mist(photo(height, width)))


def choose(page, path):
    """Give the page a file, and return what it says when it is done."""
    page.set_input_files("#file", path)
    page.wait_for_selector("#progress", state="hidden")
    return page.inner_text("#status").removeprefix(f"{path}: ")


def saved(page):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(download.value.suggested_filename)
    return Path(download.value.suggested_filename)


def cleaned(page, path):
    assert choose(page, path).startswith("Before is on the left")
    return saved(page)


def rewritten(page, content):
    """A file read and written by the page's code, without the slow cleaning; or the refusal."""
    script = """async (bytes) => {
        const { readPhoto, writePhoto } = await import("./photo.js");
        const photo = await readPhoto(new Blob([new Uint8Array(bytes)])).catch((e) => e.message);
        return photo.image ? [...await (await writePhoto(photo, photo.image)).blob.bytes()] : photo;
    }"""
    result = page.evaluate(script, list(content))
    return result if isinstance(result, str) else io.BytesIO(bytes(result))


def displayed(image):
    """The pixels of an <img> as the browser shows them, in a gamut wider than sRGB."""
    script = """async (image) => {
        await image.decode();
        const { naturalWidth: width, naturalHeight: height } = image;
        const context = new OffscreenCanvas(width, height)
            .getContext("2d", { colorSpace: "display-p3" });
        context.drawImage(image, 0, 0);
        return [height, [...context.getImageData(0, 0, width, height).data]];
    }"""
    height, values = image.evaluate(script)
    return np.reshape(values, (height, -1, 4))


def model_with(**changes):
    model = onnx.load(model_path())
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, metadata | {f"jddn.{k}": v for k, v in changes.items()})
    return model.SerializeToString()


def serve(page, name, **response):
    page.context.route(f"**/{name}", lambda route: route.fulfill(**response))


@functools.cache
def wide_profile():
    """sRGB with the primaries of Display P3."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, xyz in {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }.items():
        (at,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, at + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile)


def exif_with(orientation):
    exif = Image.Exif()
    exif[Tag.Orientation] = orientation
    exif[Tag.Artist] = "© José Müller".encode()
    exif.get_ifd(ExifTags.IFD.Exif).update({Tag.ExifImageWidth: 64, Tag.ExifImageHeight: 48})
    return exif.tobytes()


def test_a_dropped_photo_is_cleaned_as_the_library_does_it(page, exact):
    rainy = scene(203, 301)
    page.evaluate(
        """(bytes) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], "<b>rainy</b>.png"));
            document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
        }""",
        list(save("rainy.png", rainy).read_bytes()),
    )
    assert largest_difference(shown(saved(page)), exact(rainy)) <= 1
    assert page.inner_text("#status").startswith("<b>rainy</b>.png")


@pytest.mark.parametrize(
    ("size", "tiling"),
    [((101, 2403), {}), ((1403, 101), {"tile_margin": "192", "tile_alignment": "32"})],
)
def test_the_page_answers_while_it_tiles_without_seams(page, exact, size, tiling):
    serve(page, "model.onnx", body=model_with(**tiling))
    rainy = scene(*size)
    page.evaluate("seen = []; setInterval(() => seen.push(progress.value), 5)")
    result = shown(cleaned(page, save("rainy.png", rainy)))
    assert any(0 < share < 1 for share in page.evaluate("seen"))
    assert largest_difference(result, exact(rainy)) <= 4


def test_the_shipped_models_are_offered_and_a_new_choice_cleans_again(page, add_models, exact):
    names = [label.partition(":")[0] for label in add_models()]
    assert names == catalog.shipped_names()
    rainy = scene(96, 128)
    assert largest_difference(shown(cleaned(page, save("rainy.png", rainy))), exact(rainy)) <= 1
    for name in ("fast", "rain100"):
        page.select_option("#model", index=names.index(name))
        assert largest_difference(shown(saved(page)), Derainer(name, "cpu", "fp32")(rainy)) <= 1


def test_a_users_own_model_is_offered_by_its_name(page, add_models):
    own = shutil.copy(model_path("rain100"), "<i>yard #2.onnx")
    assert add_models(own, "fast")[0] == "<i>yard #2"
    result = shown(cleaned(page, save("rainy.png", scene())))
    assert largest_difference(result, Derainer(own, "cpu")(scene())) <= 1


def test_the_same_file_runs_again(page):
    path = save("rainy.png")
    choose(page, path)
    first = page.get_attribute("#save", "href")
    assert page.input_value("#file") == ""  # or a browser would see no change
    serve(page, "model.onnx", status=404)  # it stays loaded
    cleaned(page, path)
    assert page.get_attribute("#save", "href") != first


@pytest.mark.parametrize("name", ["cutout.png", "cutout.webp"])
def test_transparency_does_not_blacken_what_the_network_sees(page, exact, name):
    rainy = scene(96, 128)
    alpha = np.broadcast_to(np.clip(np.arange(128) * 8 - 256, 0, 255), (96, 128)).astype(np.uint8)
    path = save(name, np.dstack([rainy, alpha]), lossless=True, exact=True)
    result = shown(cleaned(page, path), "RGBA")
    assert (result[..., 3] == alpha).all()
    assert largest_difference(result[alpha > 0, :3], exact(rainy)[alpha > 0]) <= 1


def test_colours_that_an_editor_blanked_do_not_spoil_the_rest(page, exact):
    rainy = scene(192, 256)
    cutout = np.dstack([rainy, np.full((192, 256), 255, np.uint8)])
    results = []
    for blank in (0, 255):
        cutout[:, :64] = (blank, blank, blank, 0)
        results.append(shown(cleaned(page, save("cutout.png", cutout)))[:, 64:])
    assert largest_difference(*results) == 0
    assert psnr(results[0], exact(rainy)[:, 64:]) > 30


def test_a_grey_photo_stays_grey(page):
    result = shown(cleaned(page, save("grey.png", scene()[..., 1])))
    assert (result == result[..., :1]).all()


def test_a_rotated_webp_comes_out_upright(page, exact):
    path = save("turned.webp", scene(), exif=exif_with(6), lossless=True)
    assert largest_difference(shown(cleaned(page, path)), exact(shown(path))) <= 1
    assert psnr(displayed(page.locator("#before"))[..., :3], shown(path)) > 28


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.avif", "alpha.avif"])
def test_every_orientation_is_stored_upright(page, name):
    pixels = np.dstack([scene(), scene()[..., 0]]) if name == "alpha.avif" else scene()
    for orientation in range(1, 9):
        path = save(name, pixels, exif=exif_with(orientation), quality=100)
        result = rewritten(page, path.read_bytes())
        assert Image.open(result).getexif().get(Tag.Orientation, 1) == 1
        assert psnr(shown(result), shown(path)) > 32


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_the_result_has_the_format_colours_and_metadata_of_the_photo(page, exact, suffix):
    xmp = '<x:xmpmeta tiff:Orientation="6" dc:title="雨"/>'
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp)
    text.add_text("comment", "wet")
    options = {"xmp": xmp.encode(), "pnginfo": text, "comment": "wet", "dpi": (300, 300)}
    path = save(f"rainy{suffix}", scene(), icc_profile=wide_profile(), exif=exif_with(6), **options)
    source, result = Image.open(path), Image.open(cleaned(page, path))
    assert Path(result.filename).name == f"rainy-derained{suffix}"
    assert result.format == source.format
    assert psnr(shown(result.filename), exact(shown(path))) > 38
    for key in ("icc_profile", "comment", "dpi"):
        assert result.info.get(key) == source.info.get(key)
    assert result.info["xmp"].decode() == xmp.replace("6", "1")
    assert "© José Müller".encode() in result.info["exif"]
    sizes = result.getexif().get_ifd(ExifTags.IFD.Exif)
    assert (sizes[Tag.ExifImageWidth], sizes[Tag.ExifImageHeight]) == result.size == (48, 64)
    assert page.inner_text("#lost") == ""


def test_thumbnails_of_the_rain_are_removed_and_the_caption_stays(page):
    thumbnail = save("thumbnail.jpg", scene(8, 8)).read_bytes()
    entries = struct.pack(">" + "HHII" * 2, 0x201, 4, 1, 44, 0x202, 4, 1, len(thumbnail))
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHIH", 8, 0, 14, 2) + entries + bytes(4) + thumbnail
    photoshop = b"Photoshop 3.0\0" + b"".join(
        struct.pack(">4sHHI", b"8BIM", number, 0, len(body)) + body
        for number, body in {0x404: b"\x1c\x02\x78\0\x03wet", 0x40C: thumbnail}.items()
    )
    extra = struct.pack(">HH", 0xFFED, len(photoshop) + 2) + photoshop
    result = cleaned(page, save("rainy.jpg", exif=exif, extra=extra))
    assert thumbnail not in result.read_bytes()
    assert not Image.open(result).getexif().get_ifd(ExifTags.IFD.IFD1)
    assert Image.open(result).info["photoshop"][0x404].endswith(b"wet")


@pytest.mark.parametrize("tagged_by", ["profile", "code points"])
def test_a_format_that_browsers_cannot_write_keeps_its_colours_in_a_png(page, tagged_by):
    vivid = np.full((48, 64, 3), (250, 20, 20), np.uint8)
    path = save("wide.avif", vivid, icc_profile=wide_profile() if tagged_by == "profile" else b"")
    if tagged_by == "code points":
        path.write_bytes(path.read_bytes().replace(b"nclx\0\1", b"nclx\0\x0c"))
    assert cleaned(page, path).name == "wide-derained.png"
    assert page.inner_text("#lost").startswith("Not kept: its format")
    assert largest_difference(displayed(page.locator("#before"))[..., :3], vivid) <= 3


def test_what_is_not_kept_is_named(page):
    picture = Image.fromarray(scene())
    cv2.imwrite("deep.png", scene().astype(np.uint16) * 257)
    picture.convert("CMYK").save("print.jpg")
    grey_profile = wide_profile().replace(b"RGB ", b"GRAY", 1)
    picture.convert("L").save("grey.jpg", icc_profile=grey_profile)
    for name in ("moving.webp", "moving.png", "phone.mpo"):
        picture.save(name, save_all=True, append_images=[picture.rotate(180)])
    for name, phrase in {
        "deep.png": "16-bit depth",
        "print.jpg": "CMYK colour space",
        "grey.jpg": "grey colour space",
        "moving.webp": "animation",
        "moving.png": "animation",
        "phone.mpo": "attachments",
    }.items():
        assert "icc_profile" not in Image.open(cleaned(page, name)).info
        assert phrase in page.inner_text("#lost")


@pytest.mark.parametrize(("width", "height"), [(320, 568), (667, 320), (1280, 720)])
def test_the_page_fits_the_screen_and_shows_the_save_link(page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    choose(page, save(f"{'IMG_2041' * 12}.bmp", scene(480, 130)))
    page.wait_for_function("() => after.complete && after.height")
    page.locator("#slider").evaluate("slider => slider.focus({ preventScroll: true })")
    page.keyboard.press("End")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    link = page.locator("#save").bounding_box()
    assert -1 < link["y"] < height - link["height"] + 1


def test_the_slider_follows_pointer_and_keys_and_starts_in_the_middle(page):
    def split():
        viewer, divider = (page.locator(name).bounding_box() for name in ("#viewer", "#divider"))
        return pytest.approx((divider["x"] - viewer["x"]) / viewer["width"], abs=0.02)

    choose(page, save("first.png", scene(60, 400)))
    page.press("#slider", "ArrowRight")
    page.press("#slider", "ArrowRight")
    assert split() == 0.6
    page.drag_and_drop("#slider", "#slider", target_position={"x": 100, "y": 30})
    assert split() == 0.25
    choose(page, save("second.png", scene(60, 400)))
    page.wait_for_function("() => after.complete && after.height")
    assert split() == 0.5


def test_a_bad_file_gets_a_plain_sentence(page):
    Path("empty.png").touch()
    Path("notes.png").write_text("dry")
    Path("drawing.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    for suffix in (".jpg", ".png", ".webp"):
        whole = save(f"whole{suffix}", scene(200, 200)).read_bytes()
        Path(f"half{suffix}").write_bytes(whole[: len(whole) // 2])
    for name in ("empty.png", "notes.png", "drawing.svg", "half.jpg", "half.png", "half.webp"):
        assert choose(page, name) == UNREADABLE, name
    Image.new("1", (8000, 7000)).save("huge.png")
    assert choose(page, "huge.png") == "This page takes 50 megapixels at most."
    assert page.is_hidden("#result")
    cleaned(page, "whole.jpg")


@pytest.mark.parametrize(
    ("name", "content", "sentence"),
    [
        ("model.onnx", None, "model.onnx could not be loaded"),
        ("model.onnx", lambda: b"<!doctype html>", "model.onnx is damaged"),
        ("model.onnx", lambda: model_with()[:50_000], "model.onnx is damaged"),
        ("model.onnx", lambda: model_with(whole_picture="fog"), "model.onnx is damaged"),
        ("model.onnx", lambda: model_with(tile_alignment="0"), "model.onnx is damaged"),
        ("model.onnx", lambda: model_with(format_version="2"), "model.onnx is a video model"),
        ("model.onnx", lambda: model_with(fixed_size="64,64"), "model.onnx has a fixed size"),
        ("model.onnx", lambda: model_with(overview_size="-1"), "Cleaning failed"),
        ("ort.wasm.min.mjs", None, "Run npm install"),
    ],
)
def test_a_bad_installation_gets_a_plain_sentence(page, name, content, sentence):
    serve(page, name, **{"body": content()} if content else {"status": 404})
    message = choose(page, save("rainy.png"))
    assert sentence in message
    assert re.fullmatch(r"[A-Z][\w ,.-]+\.", message)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 1100), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_file_with_damaged_headers_is_refused_or_written_whole(page, kind, damage):
    file = io.BytesIO()
    Image.fromarray(scene(16, 24)).save(file, kind, exif=exif_with(6), icc_profile=wide_profile())
    content = bytearray(file.getvalue())
    for at, byte in damage:
        content[at % len(content)] = byte
    result = rewritten(page, content)
    assert result == UNREADABLE or isinstance(rewritten(page, result.getvalue()), io.BytesIO)

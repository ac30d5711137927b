"""The ONNX file in other programs, and the package in other environments."""

import functools
import os
import shutil
import subprocess
import sys
import threading
import venv
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from helpers import (
    ROOT,
    largest_difference,
    photo,
    psnr,
    run,
    save,
    shown,
    visible_files,
    with_mist,
    with_rain,
)
from jddn import model_path

SAMPLES = ROOT / "samples"


def call(*command, **options):
    subprocess.run(command, check=True, timeout=400, **options)


def reference(height=203, width=301):
    """Write rainy.png, and give what jddn-run makes of it."""
    run(save("rainy.png", with_rain(with_mist(photo(height, width)))), "--precision", "fp32")
    return shown("derained/rainy.png")


@pytest.mark.parametrize("program", ["with_onnxruntime.py", "with_opencv.py"])
def test_python_samples(program):
    expected = reference()
    call(sys.executable, SAMPLES / "python" / program, model_path(), "rainy.png", "clean.png")
    assert largest_difference(shown("clean.png"), expected) <= 1


@pytest.mark.hosts
def test_cpp_sample():
    expected = reference()
    call("cmake", "-S", SAMPLES / "cpp", "-B", "build")
    call("cmake", "--build", "build")
    call("build/derain", model_path(), "rainy.png", "clean.png")
    assert largest_difference(shown("clean.png"), expected) <= 1


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    shutil.copytree(SAMPLES / "web", folder, dirs_exist_ok=True)
    shutil.copy(model_path(), folder / "model.onnx")
    call(shutil.which("npm"), "install", "--no-audit", "--no-fund", cwd=folder)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def page(site):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        requests = []
        page.context.on("request", requests.append)
        page.goto(site)
        yield page
        assert all(
            r.method == "GET" and r.url.removeprefix("blob:").startswith(site) for r in requests
        )


def saved_result(page):
    with page.expect_download() as download:
        page.click("#save")
    return shown(download.value.path())


@pytest.mark.hosts
def test_the_page_cleans_a_dropped_photo(page):
    expected = reference()
    page.evaluate(
        """(bytes) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], "<b>rainy</b>.png"));
            document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
        }""",
        list(Path("rainy.png").read_bytes()),
    )
    assert largest_difference(saved_result(page), expected) <= 1
    assert page.inner_text("#status").startswith("<b>rainy</b>.png")
    page.drag_and_drop("#slider", "#slider", target_position={"x": 60, "y": 90})
    assert float(page.input_value("#slider")) < 30
    page.screenshot(path="page.png")


@pytest.mark.hosts
def test_the_page_answers_while_it_tiles_a_large_photo(page):
    expected = reference(901, 1403)
    page.set_input_files("#file", "rainy.png")
    page.wait_for_selector("#progress[value]:not([value='1'])")  # seen only if the page is live
    assert psnr(saved_result(page), expected) > 50


@pytest.mark.hosts
def test_the_page_names_a_file_that_is_no_picture(page):
    Path("notes.png").write_text("dry")
    page.set_input_files("#file", "notes.png")
    page.wait_for_selector("#progress", state="hidden")
    assert "decoded" in page.inner_text("#status")


@pytest.mark.hosts
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_base_install_runs_its_shipped_models_without_torch(source):
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", ROOT)
        (requirement,) = Path().glob("jddn-*.whl")
    venv.create("clean")
    programs = Path("clean", "Scripts" if os.name == "nt" else "bin").absolute()
    call(
        sys.executable,
        "-m",
        "pip",
        "--python",
        "clean",
        "install",
        "-q",
        "--no-compile",
        requirement,
    )
    call(programs / "python", "-c", "import importlib.util as u; assert not u.find_spec('torch')")
    for model in ("default", "rain100"):
        call(programs / "jddn-run", SAMPLES / "photos", "--model", model, "-o", model)
        assert len(visible_files(model)) == 3
    call(programs / "jddn-synth", SAMPLES / "photos", "-o", "pairs", "--count", "1")
    call(programs / "jddn-eval", "pairs")

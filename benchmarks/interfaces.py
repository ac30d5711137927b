"""The ways to clean a picture. Each gives a runner, which turns a picture into a task to time."""

import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import psutil
import torch
from playwright.sync_api import sync_playwright
from torch import nn

from benchmarks.inputs import Still
from benchmarks.measuring import Command, Task, script
from jddn import Derainer
from jddn.arrays import Array, luma_of, to_tensor
from jddn.graph import read_info
from jddn.inference import providers
from jddn.models import catalog

type Runner = Callable[[Still], Task]

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_PAGE = Path(__file__).parent.parent / "samples/web"


class Model(NamedTuple):
    name: str
    """A shipped model's, or a file's path."""
    precision: str

    @classmethod
    def of_file(cls, path: Path) -> Model:
        return cls(str(path.resolve()), read_info(path.read_bytes()).precision)

    def __str__(self) -> str:
        return f"`{Path(self.name).name}`, {self.precision}"

    @property
    def options(self) -> list[str]:
        return ["--model", self.name, "--precision", self.precision]

    def read(self) -> bytes:
        return catalog.find_onnx(*self).read_bytes()

    def open(self, threads: int = 0) -> Derainer:
        return Derainer(self.name, precision=self.precision, threads=threads)


def eager(network: nn.Module) -> Runner:
    network = network.to(DEVICE).eval()

    @torch.no_grad()
    def run(tensor: torch.Tensor) -> None:
        network(tensor.to(DEVICE))
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()

    return lambda still: partial(run, torch.from_numpy(to_tensor(still.pixels)))


def bare_task(model: bytes, pixels: Array) -> Task:
    """The whole file in one session, on tensors that are ready."""
    session = providers.choose("auto").open(model)
    names = [each.name for each in session.get_inputs()]
    tensor = to_tensor(pixels if len(names) == 1 else luma_of(pixels)[..., None])
    return partial(session.run, None, dict.fromkeys(names, tensor))


def bare(model: bytes) -> Runner:
    return lambda still: bare_task(model, still.pixels)


def api(model: Model) -> Runner:
    return lambda still: partial(model.open(), still.pixels)


def command(model: Model) -> Runner:
    return lambda still: Command("jddn-run", still.file, *model.options)


@contextmanager
def server(model: Model) -> Iterator[Runner]:
    """Each thread that runs its tasks is a client."""
    line = [script("jddn-serve"), "--port", "0", *model.options]

    def post(content: bytes) -> None:
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("POST", "/derain", content)
        response = connection.getresponse()
        body = response.read()
        connection.close()
        assert response.status == 200, body

    with psutil.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = int(process.stderr.readline().rpartition(":")[2])
            yield lambda still: partial(post, still.file.read_bytes())
        finally:
            process.terminate()


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def web_page(names: Sequence[str], folder: Path) -> Iterator[list[Runner]]:
    """A runner for each model, from choosing a file to seeing its result. Needs Chromium."""
    site = shutil.copytree(_PAGE, folder / "site")
    subprocess.run([sys.executable, site / "add_models.py", *names], check=True)
    subprocess.run([shutil.which("npm") or "npm", "install", "--silent"], cwd=site, check=True)
    handler = partial(_QuietHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http, sync_playwright() as playwright:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def runner(index: int) -> Runner:
            page = browser.new_page()
            page.goto(f"http://127.0.0.1:{http.server_port}")
            page.select_option("#model", index=index)

            def clean(file: Path) -> None:
                page.set_input_files("#file", file)
                page.wait_for_function("() => progress.hidden", polling=10, timeout=0)
                assert page.is_visible("#result"), page.inner_text("#status")

            clean(Still.written(folder / "first.jpg", (32, 32)).file)  # which loads the model
            return lambda still: partial(clean, still.file)

        try:
            yield [runner(index) for index in range(len(names))]
        finally:
            http.shutdown()

import asyncio
import io
import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from PIL import Image

from helpers import rainy_photo, refusal, run, save, script, wait_for
from jddn.errors import InferenceError
from jddn.jobs.options import Options
from jddn.server import app
from jddn.server.limits import Limits
from jddn.server.scheduling import Scheduler


@contextmanager
def serving(*arguments, **environment):
    """A client of the real command, which must stop quietly."""
    command = [script("jddn-serve"), "--port", "0", *arguments]
    environment = os.environ | {"JDDN_TOKEN": ""} | environment
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            address = process.stderr.readline().split()[-1]
            assert address.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                yield client
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()


@pytest.fixture(scope="module")
def server():
    with serving("--max-megabytes", "2", "--max-megapixels", "1", "--max-queue", "32") as client:
        yield client


def post_in_process(derainer, content, on_loopback=True, headers=None, **limits):
    """This opens no socket."""

    async def post():
        served = app.create_app(derainer, Options(), Limits(**limits), None, on_loopback)
        async with httpx.AsyncClient(transport=httpx.ASGITransport(served)) as client:
            return await client.post("http://127.0.0.1/derain", content=content, headers=headers)

    return asyncio.run(post())


def encoded(pixels=None, format="PNG"):
    file = io.BytesIO()
    Image.fromarray(rainy_photo() if pixels is None else pixels).save(file, format)
    return file.getvalue()


def cause(response, status):
    assert response.status_code == status, response.text
    return response.json()["detail"]


@contextmanager
def unfinished_upload(server, length):
    with socket.create_connection((server.base_url.host, server.base_url.port), 60) as connection:
        head = f"POST /derain HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
        connection.sendall(head.encode())
        yield connection


@pytest.mark.parametrize(
    ("name", "query", "arguments", "kind"),
    [
        ("x.jpg", "", "", "jpeg"),
        ("x.png", "strength=0.4&keep_mist=true", "--strength 0.4 --keep-mist", "png"),
        ("x.tif", "format=webp", "--format webp", "webp"),
    ],
)
def test_a_result_is_the_commands_byte_for_byte(server, name, query, arguments, kind):
    exif = Image.Exif()
    exif.update({315: "A. Photographer", 274: 6})
    content = save(name, exif=exif).read_bytes()
    line = json.loads(run(name, "--json", *arguments.split()).stdout)
    for upload in ({"content": content}, {"files": {"file": ("../../y.gif", content)}}):
        response = server.post(f"/derain?{query}", **upload)
        assert response.content == Path(line["output"]).read_bytes()
        assert response.headers["content-type"] == f"image/{kind}"
        assert float(response.headers["jddn-rain"]) == line["rain"] > 0


def test_32_clients_each_get_their_own_result(server):
    sources = [save(f"in/{n}.png", rainy_photo(40 + n % 3, 56, seed=n)) for n in range(96)]
    run("in")
    with ThreadPoolExecutor(32) as pool:
        responses = pool.map(
            lambda path: server.post("/derain", content=path.read_bytes()), sources
        )
        for path, response in zip(sources, responses, strict=True):
            assert response.content == Path("derained", path.name).read_bytes()


def test_health_and_the_schema(server, derainer):
    health = server.get("/health").json()
    assert (health["model"], health["provider"]) == ("default", derainer.provider)
    assert health["limits"]["megapixels"] == 1
    route = server.get("/openapi.json").json()["paths"]["/derain"]["post"]
    assert [p["name"] for p in route["parameters"]] == ["strength", "keep_mist", "format"]
    assert "multipart/form-data" in route["requestBody"]["content"]
    assert server.get("/docs").status_code == server.get("/redoc").status_code == 404


def test_a_bad_request_names_its_cause(server):
    def post(query="", status=422, **upload):
        return cause(server.post(f"/derain?{query}", **upload or {"content": encoded()}), status)

    jpeg = encoded(rainy_photo(96, 128), "JPEG")
    assert "empty" in post(content=b"")
    assert "truncated" in post(content=jpeg[: len(jpeg) // 2])
    assert "not a" in post(content=str(save("x.png").absolute()))
    assert "transparen" in post("format=jpg", content=encoded(rainy_photo()[..., [0, 1, 2, 0]]))
    for query in ("strength=2", "strength=nan", "format=exe", "keep_mist=maybe", "path=x.png"):
        assert post(query).startswith(query.partition("=")[0])
    assert "query" in post(status=400, files={"file": encoded()}, data={"strength": "0"})
    assert "files" in post(status=400, files={"a": encoded(), "b": encoded()})


def test_a_large_upload_is_refused_without_being_waited_for(server):
    with unfinished_upload(server, 2_000_001) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    unannounced = iter([bytes(100_000)] * 21)
    assert "limit of 2 MB" in cause(server.post("/derain", content=unannounced), 413)


@pytest.mark.parametrize("side", [1001, 15_000])
def test_a_large_picture_is_refused_from_its_header(server, side):
    content = bytearray(encoded(format="JPEG"))
    at = content.index(b"\xff\xc0") + 5
    content[at : at + 4] = side.to_bytes(2) * 2
    assert f"{side}×{side} is past" in cause(server.post("/derain", content=bytes(content)), 413)


def test_a_full_queue_answers_503_and_empties_when_clients_leave():
    with serving("--max-queue", "1") as server:
        with unfinished_upload(server, 1000):
            wait_for(lambda: server.get("/health").json()["queued"] == 1)
            response = server.post("/derain", content=encoded())
            assert "queue is full" in cause(response, 503)
            assert response.headers["retry-after"] == "1"
        wait_for(lambda: server.get("/health").json()["queued"] == 0)
        assert server.post("/derain", content=encoded()).status_code == 200


def test_a_stalled_upload_loses_its_place(derainer):
    async def stalled():
        await asyncio.Event().wait()
        yield b""

    assert "took over" in cause(post_in_process(derainer, stalled(), upload_seconds=0.01), 408)


def test_pictures_take_turns_within_the_memory_budget():
    async def clean(name, pixels):
        async with scheduler.turn(pixels):
            events.append(f"+{name}")
            await asyncio.sleep(0)
            events.append(f"-{name}")

    async def four():
        await asyncio.gather(clean("a", 9), clean("b", 9), clean("huge", 10**8), clean("c", 9))

    scheduler, events = Scheduler(4), []
    asyncio.run(four())
    assert events == ["+a", "+b", "-a", "-b", "+huge", "-huge", "+c", "-c"]


@pytest.mark.parametrize("error", [InferenceError("inference failed"), KeyError("dpi")])
def test_our_own_failure_is_a_500(derainer, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(app, "clean_picture", fail)
    assert error.args[0] in cause(post_in_process(derainer, encoded()), 500)


@pytest.mark.parametrize(
    "headers", [{"Origin": "https://page.example"}, {"Origin": "null"}, {"Host": "page.example"}]
)
def test_web_pages_cannot_call_a_server_without_a_token(server, headers):
    assert "token" in cause(server.post("/derain", content=encoded(), headers=headers), 403)
    assert "token" in cause(server.get("/health", headers=headers), 403)


def test_an_open_server_takes_any_name_but_still_no_web_page(derainer):
    headers = {"Host": "jddn.example"}
    assert post_in_process(derainer, encoded(), False, headers).status_code == 200
    headers["Origin"] = "http://jddn.example"
    assert post_in_process(derainer, encoded(), False, headers).status_code == 403


def test_a_token_from_the_environment_is_required():
    def post(authorization):
        return server.post("/derain", content=encoded(), headers={"Authorization": authorization})

    with serving(JDDN_TOKEN="sésame") as server:
        assert "Bearer" in cause(server.post("/derain", content=encoded()), 401)
        assert post("Bearer sesame").status_code == 401
        assert post("Bearer sésame".encode()).status_code == 200
        assert server.get("/health").status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_another_address_needs_a_token(monkeypatch, host):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it would listen"))
    monkeypatch.setenv("JDDN_TOKEN", " ")
    assert "set JDDN_TOKEN, or give --no-token" in refusal("jddn-serve", "--host", host)


def test_a_port_in_use_is_named(server):
    assert "in use" in refusal("jddn-serve", "--port", server.base_url.port)

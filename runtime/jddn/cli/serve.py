"""`jddn-serve`."""

import logging
import socket
from contextlib import suppress
from typing import Any

import click

from jddn.arrays import MAX_PIXELS
from jddn.cli.common import command, needs_extra, say
from jddn.cli.model_options import model_options
from jddn.errors import JddnError
from jddn.jobs.options import Options
from jddn.server.limits import Limits

_COUNT = click.IntRange(min=1)
_SPARE_CONNECTIONS = 256
"""Beyond the queue's length. Further requests get 503 unread."""


@command("jddn-serve --port 8000")
@click.option("--host", default="127.0.0.1", help="Any but this machine's own needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes a free one.")
@click.option("--token", envvar="JDDN_TOKEN", show_envvar=True, help="Which clients must send.")
@click.option("--no-token", is_flag=True, help="Serve other machines without a token.")
@model_options
@click.option("--max-megabytes", type=_COUNT, default=Limits.megabytes, help="Of an upload.")
@click.option(
    "--max-megapixels",
    type=click.IntRange(1, MAX_PIXELS // 10**6),
    default=Limits.megapixels,
    help="Of a picture.",
)
@click.option("--max-queue", type=_COUNT, default=Limits.queue, help="Pictures in hand at once.")
def main(
    host: str,
    port: int,
    token: str | None,
    no_token: bool,
    max_megabytes: int,
    max_megapixels: int,
    max_queue: int,
    **chosen: Any,
) -> None:
    """Clean pictures over HTTP: POST them to /derain."""
    with needs_extra("serve"):
        import uvicorn

        from jddn.server.access import is_loopback
        from jddn.server.app import create_app

    logging.basicConfig(format="%(message)s")
    token = token and token.strip()
    if token and no_token:
        raise click.UsageError("--no-token contradicts --token or JDDN_TOKEN")
    if not (token or no_token or is_loopback(host)):
        raise JddnError(f"other machines can reach {host}: set JDDN_TOKEN, or give --no-token")
    options = Options(**chosen)
    derainer = options.open_derainer()
    limits = Limits(max_megabytes, max_megapixels, max_queue)
    config = uvicorn.Config(
        create_app(derainer, options, limits, token, is_loopback(host)),
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        limit_concurrency=max_queue + _SPARE_CONNECTIONS,
        timeout_graceful_shutdown=30,
    )
    family, name = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    with socket.create_server((host, port), family=family) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        address = f"http://{name}:{listener.getsockname()[1]}"
        with suppress(KeyboardInterrupt):
            say(f"Serving {options.model} on {derainer.description} at {address}")
            uvicorn.Server(config).run([listener])

"""Video from a URL. Nothing that leaves this module quotes more of it than the host."""

import math
import re
import ssl
import threading
import time
from collections.abc import Callable

import av

from jddn.errors import JddnError
from jddn.media.video.inputs import OPTIONS, Input, Inputs

_SCHEMES = ("rtsp", "rtsps", "http", "https")
_URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]*)://(?P<authority>[^/?#]*)(?P<rest>.*)", re.I | re.S
)
_TIMEOUTS = (15, 10)
"""Seconds to wait for a connection, and for data."""
_LONGEST_PAUSE = 8


class Camera:
    def __init__(self, url: str) -> None:
        parts = _URL.fullmatch(url)
        scheme = parts["scheme"].lower() if parts else ""
        if parts is None or scheme not in _SCHEMES:
            raise JddnError(f"a URL must start with one of {', '.join(_SCHEMES)}")
        self._url, self._is_rtsp = scheme + url[len(scheme) :], scheme.startswith("rtsp")
        # Passwords turn up in paths and queries too, and one with a slash in it looks like a host.
        host = parts["authority"].rpartition("@")[2]
        plain = "@" not in parts["rest"] and re.fullmatch(
            r"([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?", host
        )
        self.host = host if plain else "camera"
        self.name = f"{scheme}://{self.host}"
        self._closed = threading.Event()

    def inputs(self, say: Callable[[str], None], seconds: float = math.inf) -> Inputs:
        """A live stream that breaks off is tried again, for up to `seconds` from the start."""
        deadline = time.monotonic() + seconds + _TIMEOUTS[1]
        connection: Input | None = self._connect()
        while connection:
            with connection.container:
                yield connection
            if not connection.live:
                return
            say(f"{self.name}: the connection was lost; trying again")
            if connection := self._reconnect(deadline):
                say(f"{self.name}: connected again")

    def close(self) -> None:
        """Stops the retries, from any thread."""
        self._closed.set()

    def _reconnect(self, deadline: float) -> Input | None:
        pause = 0.5
        while time.monotonic() < deadline and not self._closed.wait(pause):
            try:
                return self._connect()
            except JddnError:
                pause = min(2 * pause, _LONGEST_PAUSE)
        return None

    def _connect(self) -> Input:
        options = OPTIONS | {
            "protocol_whitelist": "http,https,httpproxy,tcp,tls",
            "analyzeduration": "1000000",
            "tls_verify": "1",
        }
        if authorities := ssl.get_default_verify_paths().cafile:
            options["ca_file"] = authorities
        if self._is_rtsp:
            options |= {
                "format_whitelist": "rtsp,mpegts",
                "protocol_whitelist": "rtp,udp,tcp,tls",
                "rtsp_flags": "prefer_tcp",
            }
        try:
            container = av.open(self._url, "r", container_options=options, timeout=_TIMEOUTS)
        except av.FFmpegError as error:
            raise JddnError(f"cannot be opened: {_cause(error)}") from None
        if not container.streams.video:
            container.close()
            raise JddnError("it sends no video")
        size = container.size or 0
        # A download states its size.
        return Input(container, lambda: size, live=self._is_rtsp or size <= 0)


def _cause(error: av.FFmpegError) -> str:
    if isinstance(error, av.ExitError):
        return "no answer in time"
    if "certificate" in str(error.log).lower():
        return "its certificate is not trusted (SSL_CERT_FILE can name one)"
    if isinstance(error, ValueError | EOFError):
        return "it is not a video stream (playlists are not followed)"
    return str(error.strerror)

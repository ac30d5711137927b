"""Cameras on loopback, which play `clips.picture` in real time."""

import base64
import io
import itertools
import re
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction

import av
from PIL import Image

from clips import COUNT, RATE, picture, write_clip

PASSWORD = "s3cret"
_LOGIN = base64.b64encode(f"admin:{PASSWORD}".encode())
_REFUSAL = b' 401 Unauthorized\r\nWWW-Authenticate: Basic realm="camera"\r\n'


@contextmanager
def serving(talk):
    """Yields the address of a server that calls `talk(reader, writer)` for each connection."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                talk(self.rfile, self.wfile)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def _request(reader):
    return b"".join(itertools.takewhile(bytes.strip, reader))


def http(parts, pause=0, headers=b""):
    def talk(reader, writer):
        if _LOGIN not in _request(reader):
            writer.write(b"HTTP/1.0" + _REFUSAL + b"\r\n")
            return
        writer.write(b"HTTP/1.0 200 OK\r\n" + headers + b"\r\n")
        for part in parts():
            writer.write(part)
            time.sleep(pause)

    return talk


def transport_stream(seconds):
    """Hangs up after `seconds`."""
    pictures = [picture(n) for n in range(seconds * COUNT)]
    clip = write_clip(io.BytesIO(), audio="aac", format="mpegts", pictures=pictures).getvalue()
    step = len(clip) // len(pictures)
    return http(lambda: (clip[n : n + step] for n in range(0, len(clip), step)), 1 / RATE)


def motion_jpeg(rate):
    def parts():
        for n in itertools.count():
            Image.fromarray(picture(n)).save(file := io.BytesIO(), "JPEG")
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
            yield head % file.tell() + file.getvalue() + b"\r\n"

    return http(parts, 1 / rate, b"Content-Type: multipart/x-mixed-replace; boundary=frame\r\n")


def rtsp(reader, writer):
    """H.264 and G.711 over the control connection. Its title repeats the password."""
    description = (
        f"v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=admin:{PASSWORD}\r\nt=0 0\r\n"
        "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
        "m=audio 0 RTP/AVP 8\r\na=control:audio\r\n"
    ).encode()
    while request := _request(reader):
        status = b" 200 OK\r\nSession: 1\r\n" if _LOGIN in request else _REFUSAL
        echoed = b"".join(re.findall(rb"(?:CSeq|Transport): .*\n", request))
        body = description if request.startswith(b"DESCRIBE") and _LOGIN in request else b""
        writer.write(
            b"RTSP/1.0%b%bContent-Length: %d\r\n\r\n%b" % (status, echoed, len(body), body)
        )
        if request.startswith(b"PLAY"):
            _send_rtp(writer)


def _send_rtp(writer):
    numbers = {0: itertools.count(), 2: itertools.count()}

    def send(channel, kind, time, payload):
        header = struct.pack(">BBHII", 0x80, kind, next(numbers[channel]), time, channel + 1)
        writer.write(struct.pack(">cBH", b"$", channel, 12 + len(payload)) + header + payload)

    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 64, 48, "yuv420p"
    encoder.time_base, encoder.options = Fraction(1, RATE), {"tune": "zerolatency"}
    for n in itertools.count():
        (packet,) = encoder.encode(av.VideoFrame.from_ndarray(picture(n)))
        units = re.split(rb"\x00?\x00\x00\x01", bytes(packet))[1:]
        for unit in units:
            send(0, 96 | 0x80 * (unit is units[-1]), n * 90000 // RATE, unit)
        send(2, 8, n * 8000 // RATE, b"\xd5" * (8000 // RATE))
        time.sleep(1 / RATE)

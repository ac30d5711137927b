"""`jddn-run` on a 720p camera stream, served in real time on loopback."""

import itertools
import re
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from fractions import Fraction

import av
import click
import psutil

from benchmarks.inputs import HD, rainy_picture
from benchmarks.measuring import script
from benchmarks.tables import print_table

RATE = 25
_ROWS = 6


def _encoded_frames() -> list[bytes]:
    """A pan to and fro at 4 Mbit/s, encoded beforehand so that serving it costs nothing."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.height, encoder.width = HD
    encoder.pix_fmt, encoder.bit_rate, encoder.time_base = "yuv420p", 4_000_000, Fraction(1, RATE)
    encoder.options = {"preset": "veryfast", "tune": "zerolatency"}
    pictures = [rainy_picture(*HD, seed) for seed in range(RATE)]
    frames = map(av.VideoFrame.from_ndarray, pictures + pictures[-2:0:-1])
    return [bytes(packet) for frame in frames for packet in encoder.encode(frame)]


def _serve(server: socket.socket, frames: list[bytes]) -> None:
    gone = suppress(OSError, av.FFmpegError)  # the client hangs up when it has enough
    with gone, server.accept()[0] as connection, connection.makefile("wb", 0) as file:
        connection.recv(4096)
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        with av.open(file, "w", "mpegts", container_options={"flush_packets": "1"}) as container:
            stream = container.add_mux_stream("h264", RATE, height=HD[0], width=HD[1])
            started = time.monotonic()
            for n, frame in enumerate(itertools.cycle(frames)):
                time.sleep(max(0, started + n / RATE - time.monotonic()))
                packet = av.Packet(frame)
                packet.stream, packet.time_base = stream, Fraction(1, RATE)
                packet.pts = packet.dts = n
                container.mux(packet)


@click.command()
@click.option("--model", default="fast", show_default=True)
@click.option("--seconds", type=click.IntRange(1, 3600), default=300, show_default=True)
def main(model: str, seconds: int) -> None:
    """Report the rate that jddn-run holds, and its memory. The machine should be idle."""
    with socket.create_server(("127.0.0.1", 0)) as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=_serve, args=[server, _encoded_frames()], daemon=True).start()
        command = [script("jddn-run")]
        command += [f"http://127.0.0.1:{server.getsockname()[1]}", "-o", folder]
        command += ["--model", model, "--duration", str(seconds)]
        started, memory, busy = time.monotonic(), [], 0.0
        with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    memory.append((time.monotonic() - started, process.memory_info().rss / 2**20))
                    busy = sum(process.cpu_times()[:2])
                time.sleep(0.1)
            messages = process.stderr.read()
    if process.returncode or not (counts := re.search(r"(\d+) frames written, (\d+) d", messages)):
        raise click.ClickException(messages)
    written, dropped = map(int, counts.groups())
    print_table(
        ["Model", "Seconds", "Frames a second", "Dropped", "CPU ms a frame, with start-up"],
        [
            [
                model,
                str(seconds),
                f"{written / seconds:.1f}",
                str(dropped),
                f"{1000 * busy / written:.0f}",
            ]
        ],
    )
    spans = itertools.batched(memory, -(-len(memory) // _ROWS), strict=False)
    print_table(
        ["Until second", "Peak MiB"],
        [[f"{span[-1][0]:.0f}", f"{max(size for _, size in span):.0f}"] for span in spans],
    )


if __name__ == "__main__":
    main()

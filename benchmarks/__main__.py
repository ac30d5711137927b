"""Runs the whole benchmark and prints Markdown tables."""

import logging
import tempfile
from pathlib import Path

import click

from benchmarks.command import time_the_command
from benchmarks.inference import compare_published_jddn, compare_with_prenet
from benchmarks.measuring import keep_freed_memory
from benchmarks.server import time_the_server

PARTS = ("prenet", "command", "server", "published")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--rounds", type=click.IntRange(min=1), default=6, help="Turns on small pictures.")
@click.option("--plain-malloc", is_flag=True, help="Let glibc return freed memory, as it would.")
def main(parts: tuple[str, ...], rounds: int, plain_malloc: bool) -> None:
    """Time JDDN on this machine, which should be otherwise idle. By default, all parts."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    if not plain_malloc:
        keep_freed_memory()
    parts = parts or PARTS
    with tempfile.TemporaryDirectory() as folder:
        if "prenet" in parts:
            compare_with_prenet(rounds)
        if "command" in parts:
            time_the_command(max(1, rounds // 3), Path(folder))
        if "server" in parts:
            time_the_server(max(1, rounds // 2))
        if "published" in parts:
            compare_published_jddn(max(1, rounds // 2), Path(folder))


main()

"""Files that appear whole or not at all."""

import os
import uuid
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path


def _scratch_prefix(path: Path) -> Path:
    # A checksum of the name, since the name itself may be as long as names can be.
    return path.with_name(f".jddn-{zlib.crc32(os.fsencode(path.name)):08x}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(f"{_scratch_prefix(path)}.{uuid.uuid4().hex}-part")
    try:
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.filename == str(scratch):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def remove_leftovers(paths: Collection[Path]) -> None:
    """Delete the scratch files that a killed process left on its way to these paths."""
    prefixes = set(map(_scratch_prefix, paths))
    for folder in {path.parent for path in paths}:
        for scratch in folder.glob(".jddn-*-part"):
            if scratch.with_suffix("") in prefixes:
                scratch.unlink(missing_ok=True)

"""Which outputs are ours, and what they were made from.

Beside the outputs lies a hidden folder with one small record for each. A record is named by its
output's name and content, so a file that someone has replaced or edited has none. It is written
before its output appears, so a kill at any moment leaves nothing of ours unrecorded.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jddn.atomic import replacing

FOLDER = ".jddn"


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _record(output: Path, content: Path) -> Path:
    name = hashlib.sha256(os.fsencode(output.name) + digest(content).encode()).hexdigest()
    return output.parent / FOLDER / name[:32]


def origin_of(output: Path) -> str | None:
    """What an existing output was made from, or None if we did not write it."""
    record = _record(output, output)
    return record.read_text("ascii", "replace") if record.exists() else None


@contextmanager
def recording(output: Path, origin: str) -> Iterator[Path]:
    """As `replacing`, and keeps the record."""
    outdated = _record(output, output) if output.exists() else None
    with replacing(output) as scratch:
        yield scratch
        record = _record(output, scratch)
        record.parent.mkdir(exist_ok=True)
        record.write_text(origin, "ascii")
    if outdated and outdated != record:
        outdated.unlink(missing_ok=True)

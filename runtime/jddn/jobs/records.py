"""Which outputs are ours, and what they were made from.

Beside the outputs lies a hidden folder with one small record for each. A record is named by its
output's name and content, so a file that someone has replaced or edited has none.
"""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from jddn.jobs.outcome import Findings

FOLDER = ".jddn"
_MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class Record:
    source: str | None
    """The digest of its bytes. A stream has none."""
    size: int
    """The source's, in bytes."""
    settings: str
    """All else that decides the output's content."""
    findings: Findings = field(default_factory=Findings)

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self)).encode()


def digest(path: Path, limit: float = float("inf")) -> str:
    """Of a file's first `limit` bytes."""
    checksum = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(int(min(limit, 1 << 18))):
            checksum.update(block)
            limit -= len(block)
    return checksum.hexdigest()


def place_of(output: Path, content: Path) -> Path:
    """Where the record lies for an output with this content."""
    name = hashlib.sha256(os.fsencode(output.name) + digest(content).encode()).hexdigest()
    return output.parent / FOLDER / name[:32]


def find(output: Path) -> Record | None:
    """An existing file's record, or None if we did not write it."""
    if not (output.parent / FOLDER).is_dir() or not output.is_file():
        return None
    place = place_of(output, output)
    if not place.is_file():
        return None
    with place.open("rb") as file:
        return parse(file.read(_MAX_BYTES))


def parse(content: bytes) -> Record | None:
    """None if it is damaged, so that its output counts as someone else's, and is kept."""
    match content.decode("ascii", "replace").split():
        case ["0.1.0", made_from, *settings]:  # that release wrote a line of words
            return Record(made_from, 0, " ".join(settings))
    try:
        fields = json.loads(content)
    except ValueError, RecursionError:
        return None
    match fields:
        case {
            "source": str() | None as source,
            "size": int(size),
            "settings": str(text),
            "findings": {
                "notices": list(notices),
                "truncated": bool(truncated),
                "rain": float() | None as rain,
                "mist": float() | None as mist,
            },
        } if size >= 0 and all(0 <= (amount or 0) <= 1 for amount in (rain, mist)):
            return Record(
                source, size, text, Findings(tuple(map(str, notices)), truncated, rain, mist)
            )
    return None

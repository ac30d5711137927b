"""What became of an input."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Findings:
    """What cleaning a source brought to light. A result's record keeps it for later runs."""

    notices: tuple[str, ...] = ()
    """A line for each thing that was damaged, converted or left out, without the source's name."""
    truncated: bool = False
    """The source ends early, as one of the notices says. The output holds what there was."""
    rain: float | None = None
    """How much was found, from 0 to 1, as is `mist`. A video's is the mean of its frames."""
    mist: float | None = None


@dataclass(frozen=True)
class Outcome:
    status: Literal["cleaned", "skipped", "truncated", "kept", "failed"]
    input: str
    output: str | None = None
    error: str | None = None
    """Without the input's name."""
    findings: Findings = Findings()
    seconds: float = 0.0
    provider: str | None = None
    precision: str | None = None
    disk_full: bool = False

    @property
    def succeeded(self) -> bool:
        return self.status in ("cleaned", "skipped")

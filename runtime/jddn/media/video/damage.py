"""Noticing what is wrong with a video. FFmpeg patches most of it up, and raises nothing."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction

import av

_HARMLESS = ("SEI", "APP fields")
"""Complaints about notes that cameras put beside the picture."""
_NAMED = 5


def listen_to_ffmpeg() -> None:
    """Its errors go to `complaints` and nowhere else, as they can quote a URL's password."""
    logger = logging.getLogger("libav")
    logger.handlers, logger.propagate = [logging.NullHandler()], False
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    # An input's options are set before its format is known.
    warnings.filterwarnings("ignore", category=av.error.UnusedOptionWarning, module=__package__)


@contextmanager
def complaints() -> Iterator[list[str]]:
    """The errors that FFmpeg logs on this thread, ready once the block ends."""
    found: list[str] = []
    with av.logging.Capture() as logs:
        yield found
    found += [
        text
        for level, _, text in logs
        if level <= av.logging.ERROR and not any(word in text for word in _HARMLESS)
    ]


class Places:
    """Where something happened in a video. Memory does not grow with how often."""

    def __init__(self) -> None:
        self.count = 0
        self._named: list[str] = []
        self._latest: Fraction | None = None

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        more = self.count - len(self._named)
        return ", ".join(self._named) + (f" and {more} more" if more else "")

    def add_frame(self, number: int, time: Fraction) -> None:
        self._add(f"{number} ({clock(time)})")

    def add(self, time: Fraction) -> None:
        """What happens within a second counts once."""
        if self._latest is None or abs(time - self._latest) > 1:
            self._latest = time
            self._add(clock(time))

    def forget_near(self, time: Fraction) -> None:
        if self._latest is not None and abs(time - self._latest) <= 1:
            self._latest = None
            self.count -= 1
            del self._named[self.count :]

    def _add(self, name: str) -> None:
        self.count += 1
        if self.count <= _NAMED:
            self._named.append(name)


def clock(time: Fraction) -> str:
    return f"{max(0.0, float(time)):.2f} s"

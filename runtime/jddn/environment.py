"""Changes to the whole process that libraries force on us. Each lasts for a block alone."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_STANDARD_ERROR = 2
_muting = threading.Lock()


@contextmanager
def variable(name: str, value: str) -> Iterator[None]:
    earlier = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if earlier is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = earlier


@contextmanager
def muted_standard_error() -> Iterator[None]:
    """For native code, which writes past `sys.stderr`."""
    if sys.__stderr__ is None:  # a program without a console
        yield
        return
    with _muting, Path(os.devnull).open("wb") as nowhere:
        original = os.dup(_STANDARD_ERROR)
        os.dup2(nowhere.fileno(), _STANDARD_ERROR)
        try:
            yield
        finally:
            os.dup2(original, _STANDARD_ERROR)
            os.close(original)

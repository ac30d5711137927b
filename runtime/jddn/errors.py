"""The one exception that users are meant to read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class JddnError(ValueError):
    """Something given to JDDN cannot be used. The message is one line and names the cause."""


class InferenceError(JddnError):
    """The input was sound, and the model or the device failed on it."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Start the block's error messages with the file that they are about."""
    try:
        yield
    except JddnError as error:
        raise type(error)(f"{source}: {error}") from error


def check_choice(what: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise JddnError(f"{what} must be one of {', '.join(choices)}, not {value!r}")


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to end one of our messages."""
    text = getattr(error, "strerror", None) or str(error)
    return text.strip().partition("\n")[0] or type(error).__name__

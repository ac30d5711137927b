"""The one exception that users are meant to read."""


class JddnError(ValueError):
    """Something given to JDDN cannot be used. The message is one line and names the cause."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to end one of our messages."""
    text = getattr(error, "strerror", None) or str(error)
    return text.strip().partition("\n")[0] or type(error).__name__

"""How much the server takes on. This needs no extra."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    megabytes: int = 100
    """Of a request's body."""
    megapixels: int = 64
    queue: int = 64
    """Pictures that are being uploaded, waiting or being cleaned."""
    upload_seconds: float = 120

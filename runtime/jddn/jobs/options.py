"""What the user asked `jddn-run` for."""

from dataclasses import dataclass

from jddn.derainer import Derainer


@dataclass(frozen=True)
class Options:
    model: str = "default"
    provider: str = "auto"
    precision: str = "auto"
    device: int = 0
    fallback: bool = True
    keep_mist: bool = False
    strength: float = 1.0
    compare: bool = False
    layers: bool = False
    format: str | None = None
    """Of pictures: an extension without its dot."""
    start: float | None = None
    """Of video, in seconds, as is `duration`."""
    duration: float | None = None
    codec: str | None = None
    crf: int | None = None
    overwrite: bool = False
    watch: bool = False

    def open_derainer(self, threads: int = 0) -> Derainer:
        return Derainer(
            self.model,
            self.provider,
            self.precision,
            device=self.device,
            fallback=self.fallback,
            threads=threads,
        )

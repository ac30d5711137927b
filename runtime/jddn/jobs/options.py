"""What the user asked `jddn-run` for."""

from dataclasses import dataclass

from jddn.derainer import Derainer


@dataclass(frozen=True)
class Options:
    model: str
    provider: str
    precision: str
    device: int
    fallback: bool
    keep_mist: bool
    compare: bool
    layers: bool
    format: str | None
    overwrite: bool

    def open_derainer(self, threads: int = 0) -> Derainer:
        return Derainer(
            self.model,
            self.provider,
            self.precision,
            device=self.device,
            fallback=self.fallback,
            threads=threads,
        )

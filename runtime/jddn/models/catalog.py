"""The models that ship inside the package, as manifest.toml lists them."""

import functools
import os
import tomllib
from dataclasses import dataclass
from pathlib import Path

from jddn.errors import JddnError, check_choice
from jddn.models import contract

FOLDER = Path(__file__).parent
PRECISIONS = contract.PRECISIONS

ModelSpec = str | os.PathLike[str]
"""The name of a shipped model or of its video weights, or a path."""


@dataclass(frozen=True)
class ShippedModel:
    purpose: str
    terms: str
    precisions: list[str]
    still: str
    video: str | None = None
    """Without temporal weights, video is cleaned frame by frame."""


@functools.cache
def manifest() -> dict[str, ShippedModel]:
    entries = tomllib.loads((FOLDER / "manifest.toml").read_text(encoding="utf-8"))
    return {name: ShippedModel(**entry) for name, entry in entries.items()}


def shipped_names() -> list[str]:
    return list(manifest())


def _stems() -> dict[str, tuple[str, ShippedModel]]:
    """A model's name gives its still weights. Its video weights go by their own name."""
    models = manifest()
    stills = {name: (model.still, model) for name, model in models.items()}
    return stills | {model.video: (model.video, model) for model in models.values() if model.video}


def is_shipped(model: ModelSpec) -> bool:
    return isinstance(model, str) and model in _stems()


def model_path(name: str = "default", precision: str = "fp32") -> Path:
    """The ONNX file of a shipped model, for embedding in another program."""
    if not is_shipped(name):
        raise JddnError(f"no shipped model is called {name!r}: choose from {_choices()}")
    stem, model = _stems()[name]
    check_choice("precision", precision, model.precisions)
    return FOLDER / file_name(stem, precision)


def file_name(stem: str, precision: str) -> str:
    return f"{stem}.onnx" if precision == "fp32" else f"{stem}.{precision}.onnx"


def find_onnx(model: ModelSpec, precision: str = "fp32") -> Path:
    """A shipped model at this precision, or the user's own file as it is."""
    return model_path(str(model), precision) if is_shipped(model) else _existing(model)


def find_checkpoint(model: ModelSpec) -> Path:
    return FOLDER / f"{_stems()[str(model)][0]}.pt" if is_shipped(model) else _existing(model)


def video_weights(model: ModelSpec) -> str | None:
    """The name of the temporal weights that go with a shipped model."""
    return _stems()[str(model)][1].video if is_shipped(model) else None


def _existing(model: ModelSpec) -> Path:
    if not Path(model).is_file():
        raise JddnError(f"{model} is neither a file nor a shipped model ({_choices()})")
    return Path(model)


def _choices() -> str:
    return ", ".join(_stems())

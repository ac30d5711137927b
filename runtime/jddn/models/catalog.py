"""The models that ship inside the package."""

import os
from pathlib import Path

from jddn.errors import JddnError

FOLDER = Path(__file__).parent
PRECISIONS = ("fp32", "fp16", "int8")

ModelSpec = str | os.PathLike[str]
"""The name of a shipped model, or a path."""


def shipped_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.pt"))


def is_shipped(model: ModelSpec) -> bool:
    return isinstance(model, str) and model in shipped_names()


def model_path(name: str = "default", precision: str = "fp32") -> Path:
    """The ONNX file of a shipped model, for embedding in another program."""
    if not is_shipped(name):
        raise JddnError(f"no shipped model is called {name!r}: choose from {_choices()}")
    if precision not in PRECISIONS:
        raise JddnError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}")
    return FOLDER / (f"{name}.onnx" if precision == "fp32" else f"{name}.{precision}.onnx")


def find_onnx(model: ModelSpec, precision: str = "fp32") -> Path:
    """A shipped model at this precision, or the user's own file as it is."""
    return model_path(str(model), precision) if is_shipped(model) else _existing(model)


def find_checkpoint(model: ModelSpec) -> Path:
    return FOLDER / f"{model}.pt" if is_shipped(model) else _existing(model)


def _existing(model: ModelSpec) -> Path:
    if not Path(model).is_file():
        raise JddnError(f"{model} is neither a file nor a shipped model ({_choices()})")
    return Path(model)


def _choices() -> str:
    return ", ".join(shipped_names())

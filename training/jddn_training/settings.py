"""Typed settings that users write, with mistakes reported in one line."""

from collections.abc import Mapping
from typing import Any, TypeVar

import pydantic

from jddn.errors import JddnError


class Settings(pydantic.BaseModel, extra="forbid"):
    pass


S = TypeVar("S", bound=Settings)


def parse[S: Settings](kind: type[S], values: Mapping[str, Any], source: str) -> S:
    try:
        return kind.model_validate(values)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise JddnError(": ".join(filter(None, (source, place, problem["msg"])))) from error

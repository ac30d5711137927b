"""What all the commands share: `--version`, one-line errors, messages and progress."""

import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jddn.errors import JddnError, first_line
from jddn.version import __version__

if TYPE_CHECKING:
    from tqdm import tqdm

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
OUTPUT_FOLDER = click.Path(file_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
# A Path turns :// into :/, and one letter before that is a drive.
_CREDENTIALS = re.compile(r"(?<=[a-z]{2}:/)(/?)[^\s/@:]*(?::\S*)?@", re.IGNORECASE)
_SECRET_PARAMETER = re.compile(
    r"([a-z]{2}:/+[^\s/]+/\S*?(?:pas\w*|pwd|token|key|secret|auth)=)[^\s'\"]*", re.IGNORECASE
)


class Number(click.FloatRange):
    """Unlike its base, it refuses NaN and infinity."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is no number", param, ctx)


class Seconds(Number):
    """Also as MM:SS or HH:MM:SS."""

    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if clock := re.fullmatch(r"(?:(\d+):)?(\d+):([0-5]?\d(?:\.\d*)?)", str(value)):
            hours, minutes, seconds = map(float, clock.groups("0"))
            value = 3600 * hours + 60 * minutes + seconds
        return super().convert(value, param, ctx)


class _Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # as after `| head`, where click ends quietly
        except (JddnError, OSError) as error:
            lines = (str(error) if isinstance(error, JddnError) else describe(error)).split("\n")
            raise click.ClickException("\n".join(map(_fit_to_show, lines))) from error


def command(example: str) -> Callable[[Callable[..., None]], click.Command]:
    def decorate(function: Callable[..., None]) -> click.Command:
        return click.command(
            example.split()[0],
            cls=_Command,
            epilog=f"\b\nExample:\n  {example}",
            context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
        )(click.version_option(__version__)(function))

    return decorate


def describe(error: Exception) -> str:
    name = getattr(error, "filename2", None) or getattr(error, "filename", None)
    return f"{name}: {first_line(error)}" if name else first_line(error)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports that only an extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise JddnError(
            f"this needs the '{extra}' extra ({error.name} is missing): "
            f'run pip install ".[{extra}]" in the jddn checkout'
        ) from error


def say(message: str) -> None:
    """Write a line to standard error, above any progress bar."""
    with above_progress():
        click.echo(_fit_to_show(message), err=True)


def hide_passwords(text: str) -> str:
    """The text without the user, password or key of any URL in it."""
    return _CREDENTIALS.sub(r"\1", _SECRET_PARAMETER.sub(r"\1...", text))


def _fit_to_show(message: str) -> str:
    # File names can hold control characters, which a terminal would obey.
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in hide_passwords(message))


def progress_bar(total: int | None, unit: str) -> tqdm[Any]:
    from tqdm import tqdm  # it takes a tenth of the time that one picture's run does

    return tqdm(total=total, unit=unit, disable=None, leave=False, dynamic_ncols=True)


@contextmanager
def frame_counter() -> Iterator[Callable[[int], None]]:
    """Gives a function to call at each frame, with the number of frames expected or 0."""
    with progress_bar(None, "frame") as bar:

        def on_frame(expected: int) -> None:
            bar.total = expected or None
            bar.update()

        yield on_frame


def with_progress[T](items: Iterable[T], total: int, unit: str) -> Iterator[T]:
    if total == 1:
        yield from items
        return
    with progress_bar(total, unit) as bar:
        for item in items:
            bar.update()
            yield item


def above_progress() -> AbstractContextManager[None]:
    """Clears any progress bar while the block writes."""
    module = sys.modules.get("tqdm")
    return module.tqdm.external_write_mode() if module else nullcontext()

"""What all the commands share: `--version`, one-line errors, messages and progress."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from jddn.errors import JddnError, first_line
from jddn.version import __version__

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
OUTPUT_FOLDER = click.Path(file_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)


class _Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (JddnError, OSError) as error:
            raise click.ClickException(describe(error)) from error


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
    # File names can hold control characters, which a terminal would obey.
    printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)
    tqdm.write(printable, file=sys.stderr)


def progress_bar(total: int | None, unit: str) -> tqdm[Any]:
    return tqdm(total=total, unit=unit, disable=None, leave=False, dynamic_ncols=True)

"""Markdown tables, ready for the docs."""

from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def cell(number: float | None, format: str, unit: str = "") -> str:
    return f"{number:{format}}{unit}" if number else ""

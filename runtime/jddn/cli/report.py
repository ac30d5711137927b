"""Telling the user what became of each input: lines for people, and JSON for scripts."""

import json
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import click

from jddn.cli.common import above_progress, hide_passwords, say
from jddn.jobs.outcome import Outcome

_STATUS_WORDS = {
    "skipped": "up to date",
    "truncated": "truncated",
    "kept": "kept from being replaced",
    "failed": "failed",
}


class Report:
    def __init__(self, as_json: bool, every_file: bool) -> None:
        """With `every_file`, those that went well get a line too."""
        self._as_json, self._every_file = as_json, every_file
        self._started = time.monotonic()
        self._counts: Counter[str] = Counter()
        self._providers: set[str] = set()
        self.succeeded = True
        self.passed_over: Counter[str] = Counter()
        """Files, by what they are."""

    def add_all(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self.add(outcome)
            if outcome.disk_full:
                say("Stopped, as the disk is full. The same command finishes the job.")
                break

    def add(self, outcome: Outcome) -> None:
        self._counts[outcome.status] += 1
        self.succeeded &= outcome.succeeded
        if outcome.provider:
            self._providers.add(f"{outcome.provider} ({outcome.precision})")
        if outcome.error:
            say(f"{outcome.input}: {outcome.error}")
        elif outcome.status != "skipped":
            for notice in outcome.findings.notices:
                say(f"{outcome.input}: {notice}")
            if self._every_file:
                say(f"{outcome.input} -> {outcome.output}")
        if self._as_json:
            with above_progress():
                click.echo(json.dumps(_as_fields(outcome)))

    def close(self, output: Path | str) -> None:
        counts = {words: self._counts[status] for status, words in _STATUS_WORDS.items()}
        counts |= {f"passed over ({what})": n for what, n in self.passed_over.items()}
        parts = [f"{self._counts['cleaned']} cleaned"]
        parts += [f"{n} {words}" for words, n in counts.items() if n]
        on = " and ".join(sorted(self._providers)) or "no provider"
        place = "standard output" if str(output) == "-" else output
        seconds = time.monotonic() - self._started
        say(f"{', '.join(parts)} in {seconds:.1f} s on {on}. Output: {place}")


def _as_fields(outcome: Outcome) -> dict[str, object]:
    found = asdict(outcome.findings)
    return {
        "input": hide_passwords(outcome.input),
        "output": None if outcome.error else outcome.output,
        "status": outcome.status,
        "error": outcome.error and hide_passwords(outcome.error),
        "notices": [hide_passwords(notice) for notice in outcome.findings.notices],
        "seconds": round(outcome.seconds, 3),
        "provider": outcome.provider,
        "precision": outcome.precision,
        **{name: found[name] and round(found[name], 6) for name in ("rain", "mist")},
    }

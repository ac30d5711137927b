"""`jddn-run`."""

import logging
import time
from collections import Counter
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from jddn.atomic import remove_leftovers
from jddn.cli.common import command, needs_extra, progress_bar, say
from jddn.errors import JddnError
from jddn.inference import providers
from jddn.jobs.local import run_locally
from jddn.jobs.options import Options
from jddn.jobs.plan import Plan, make_plan
from jddn.jobs.streams import STANDARD, run_on_stream
from jddn.jobs.worker import Outcome
from jddn.media import pictures
from jddn.models import catalog

_FORMATS = click.Choice([suffix[1:] for suffix in pictures.FORMATS], case_sensitive=False)


@command("jddn-run photos/ clip.mp4 -o derained")
@click.argument("inputs", metavar="INPUT...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="A folder, a file name for one input, or - for standard output.  [default: derained]",
)
@click.option("--model", metavar="NAME|FILE", default="default", help="Shipped, or an ONNX file.")
@click.option("--provider", type=click.Choice(providers.PROVIDERS), default="auto")
@click.option("--fallback/--no-fallback", default=True, help="Use the CPU if CUDA does not work.")
@click.option("--device", type=click.IntRange(min=0), default=0, help="Which CUDA device.")
@click.option("--precision", type=click.Choice(("auto", *catalog.PRECISIONS)), default="auto")
@click.option("--format", type=_FORMATS, help="Of output pictures. By default, each input's own.")
@click.option("--keep-mist", is_flag=True, help="Remove the streaks only.")
@click.option("--compare", is_flag=True, help="Also write before and after side by side.")
@click.option("--layers", is_flag=True, help="Also write the rain map, mist map and light.")
@click.option("--overwrite", is_flag=True, help="Replace files that jddn-run did not write.")
@click.option("--ray", metavar="ADDRESS", help="Spread the files over this Ray cluster.")
@click.option("--info", is_flag=True, help="Show the providers that work, and the models.")
def main(
    inputs: tuple[Path, ...], output: Path | None, ray: str | None, info: bool, **chosen: Any
) -> None:
    """Remove rain and mist from pictures, videos and folders of them. - is standard input."""
    started = time.monotonic()
    logging.basicConfig(format="%(message)s")
    options = Options(**chosen)
    if info:
        from jddn.cli.installation import describe_installation

        click.echo("\n".join(describe_installation(options.device)))
        return
    if not inputs:
        raise click.UsageError("give a picture, a video or a folder")
    for path in inputs:
        if path != STANDARD and not path.exists():
            raise JddnError(f"{path}: no such file or folder")
    output = output or (STANDARD if STANDARD in inputs else Path("derained"))
    if STANDARD in (*inputs, output):
        _report([run_on_stream(list(inputs), output, options)], Plan(), output, started)
        return
    plan = make_plan(inputs, output, options)
    if not plan.jobs and not plan.unreadable:
        raise JddnError(f"no pictures or videos were found ({plan.passed_over} other files)")
    written = [path for job in plan.jobs for path in job.outputs.values()]
    remove_leftovers(written)
    try:
        with closing(_run(plan, options, ray)) as outcomes:
            _report(outcomes, plan, output, started)
    finally:
        if ray:  # a worker may have been killed in the middle of a file
            remove_leftovers(written)


def _run(plan: Plan, options: Options, ray: str | None) -> Generator[Outcome]:
    yield from (Outcome("failed", message) for message in plan.unreadable)
    if ray:
        with needs_extra("ray"):
            from jddn.jobs.cluster import run_on_cluster
        yield from run_on_cluster(plan.jobs, options, ray)
    else:
        yield from run_locally(plan.jobs, options)


def _report(outcomes: Iterable[Outcome], plan: Plan, output: Path, started: float) -> None:
    counts: Counter[str] = Counter()
    used = set()
    with progress_bar(len(plan.jobs) + len(plan.unreadable), "file") as bar:
        for outcome in outcomes:
            counts[outcome.status] += 1
            used.add(outcome.provider)
            bar.update()
            if outcome.message:
                say(outcome.message)
            if outcome.disk_full:
                say("Stopped, as the disk is full. The same command finishes the job.")
                break
    others = {
        "up to date": counts["skipped"],
        "failed": counts["failed"],
        "passed over (not pictures or videos)": plan.passed_over,
    }
    parts = [f"{counts['cleaned']} cleaned", *(f"{n} {what}" for what, n in others.items() if n)]
    place = "standard output" if output == STANDARD else output
    on = " and ".join(sorted(used - {""})) or "no provider"
    say(f"{', '.join(parts)} in {time.monotonic() - started:.1f} s on {on}. Output: {place}")
    if counts["failed"]:
        raise SystemExit(1)

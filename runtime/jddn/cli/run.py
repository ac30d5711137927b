"""`jddn-run`."""

import logging
import re
import signal
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click

from jddn.cli.common import Number, Seconds, command, needs_extra, say, with_progress
from jddn.cli.model_options import model_options
from jddn.cli.report import Report
from jddn.errors import JddnError
from jddn.jobs.local import run_locally
from jddn.jobs.options import Options
from jddn.jobs.outcome import Outcome
from jddn.jobs.outputs import remove_leftovers
from jddn.jobs.plan import Plan, make_plan, names_a_file
from jddn.jobs.streams import is_stream, run_on_stream
from jddn.media import pictures
from jddn.media.video.containers import CODECS

_FORMATS = click.Choice([suffix[1:] for suffix in pictures.FORMATS], case_sensitive=False)


@command("jddn-run photos/ clip.mp4 -o derained")
@click.argument("inputs", metavar="INPUT...", nargs=-1, type=click.Path(readable=False))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="A folder, a file name for one input, or - for standard output.  [default: derained]",
)
@model_options
@click.option("--format", type=_FORMATS, help="Of output pictures. By default, each input's own.")
@click.option("--keep-mist", is_flag=True, help="Remove the streaks only.")
@click.option("--strength", type=Number(0, 1), default=1.0, help="Blend from input to result.")
@click.option("--start", type=Seconds(min=0), help="Where in a video to begin.")
@click.option("--duration", type=Seconds(min=0, min_open=True), help="How much video to clean.")
@click.option("--codec", type=click.Choice(CODECS), help="Of output video.")
@click.option("--crf", type=click.IntRange(0, 63), help="Of output video. Lower is better.")
@click.option("--compare", is_flag=True, help="Also write before and after side by side.")
@click.option("--layers", is_flag=True, help="Also write the rain map, mist map and light.")
@click.option("--overwrite", is_flag=True, help="Replace files not made from the same source.")
@click.option("--watch", is_flag=True, help="Go on cleaning files as they arrive, until Ctrl-C.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each file.")
@click.option("--ray", metavar="ADDRESS", help="Spread the files over this Ray cluster.")
@click.option("--info", is_flag=True, help="Show the providers that work, and the models.")
def main(
    inputs: tuple[str, ...],
    output: Path | None,
    ray: str | None,
    as_json: bool,
    info: bool,
    **chosen: Any,
) -> None:
    """Remove rain and mist from pictures, videos, folders and URLs. - is standard input."""
    logging.basicConfig(format="%(message)s")
    options = Options(**chosen)
    if info:
        from jddn.cli.installation import describe_installation

        click.echo("\n".join(describe_installation(options.device)))
        return
    if not inputs:
        raise click.UsageError("give a picture, a video or a folder")
    streams = [name for name in inputs if is_stream(name)]
    paths = [Path(name) for name in inputs if not is_stream(name)]
    for path in paths:
        if not path.exists():
            raise JddnError(f"{path}: no such file or folder")
        if not (path.is_file() or path.is_dir()):
            raise JddnError(f"{path} is a pipe or a device: give it as standard input, with -")
    paths = list({path.resolve(): path for path in paths}.values())
    if output and re.match(r"[a-z]{2,}:/", output.as_posix()):
        raise click.UsageError("-o cannot be a URL: use -o - and pipe the video to FFmpeg")
    to_standard_output = output == Path("-") or (output is None and "-" in inputs)
    if as_json and to_standard_output:
        raise click.UsageError("--json needs standard output to itself: give -o a file")
    if options.watch and (ray or streams or to_standard_output):
        raise click.UsageError("--watch works on local folders, without --ray, URLs or -")

    if options.watch or streams:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # as service managers stop it
    report = Report(as_json, every_file=options.watch)
    if streams or to_standard_output:
        outcome = run_on_stream(list(inputs), output, options)
        report.add(outcome)
        report.close(outcome.output or "-")
    else:
        output = output or Path("derained")
        if options.watch:
            _watch(paths, output, options, report)
        else:
            _clean_files(paths, output, options, ray, report)
        report.close(output)
    if not report.succeeded:
        raise SystemExit(1)


def _watch(folders: list[Path], output: Path, options: Options, report: Report) -> None:
    from jddn.jobs.watch import watch

    if names_a_file(output) or output.is_file() or not all(path.is_dir() for path in folders):
        raise JddnError("--watch takes folders, and -o must be a folder too")
    for real in map(Path.resolve, folders):
        if real == output.resolve() or (options.overwrite and output.resolve() in real.parents):
            raise JddnError(f"results in {output} could replace inputs: give -o another folder")
    derainer = options.open_derainer()
    outcomes = watch(folders, output, options, derainer, report.passed_over)
    with suppress(KeyboardInterrupt), closing(outcomes):
        say(f"Watching {', '.join(map(str, folders))}. Ctrl-C stops.")
        report.add_all(outcomes)


def _clean_files(
    paths: list[Path], output: Path, options: Options, ray: str | None, report: Report
) -> None:
    plan = make_plan(paths, output, options)
    total = len(plan.jobs) + len(plan.failures)
    if not total:
        others = ", ".join(f"{n} {what}" for what, n in plan.passed_over.items())
        raise JddnError(f"no pictures or videos were found (passed over: {others or 'nothing'})")
    report.passed_over = plan.passed_over
    with closing(_run(plan, options, ray)) as outcomes:
        report.add_all(with_progress(outcomes, total, "file"))


def _run(plan: Plan, options: Options, ray: str | None) -> Generator[Outcome]:
    yield from plan.failures
    outputs = [path for job in plan.jobs for path in job.outputs.values()]
    remove_leftovers(outputs)
    if not ray:
        yield from run_locally(plan.jobs, options)
        return
    with needs_extra("ray"):
        from jddn.jobs.cluster import run_on_cluster
    try:
        yield from run_on_cluster(plan.jobs, options, ray)
    finally:
        remove_leftovers(outputs)  # a worker may have been killed in the middle of a file

"""The options that choose a model and where it runs, for `jddn-run` and `jddn-serve`."""

from collections.abc import Callable

import click

from jddn.inference import providers
from jddn.models import catalog

_OPTIONS = (
    click.option("--model", metavar="NAME|FILE", default="default", help="Shipped, or ONNX."),
    click.option("--provider", type=click.Choice(providers.PROVIDERS), default="auto"),
    click.option("--fallback/--no-fallback", default=True, help="Use the CPU if CUDA fails."),
    click.option("--device", type=click.IntRange(min=0), default=0, help="Which CUDA device."),
    click.option("--precision", type=click.Choice(("auto", *catalog.PRECISIONS)), default="auto"),
)


def model_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function

"""What `jddn-run --info` shows."""

from collections.abc import Iterator
from importlib import metadata
from itertools import product

from jddn.inference import providers
from jddn.models import catalog
from jddn.version import __version__


def describe_installation(device: int) -> Iterator[str]:
    yield f"jddn {__version__}"
    builds = [
        f"{name} {build.version}"
        for name in ("onnxruntime", "onnxruntime-gpu")
        for build in metadata.distributions(name=name)
    ]
    yield from builds
    if len(builds) > 1:
        yield "  Both are installed and overwrite each other: uninstall both, then reinstall jddn."
    yield "providers:"
    yield "  cpu: works"
    reason = providers.why_no_cuda(device)
    yield f"  cuda: {f'does not work: {reason}' if reason else f'works on device {device}'}"
    yield "models:"
    for name, model in catalog.manifest().items():
        yield f"  {name}: for {model.purpose}; {model.terms}"
        for weights, precision in product(filter(None, (name, model.video)), model.precisions):
            path = catalog.model_path(weights, precision)
            yield f"    {weights} {precision}: {path} ({path.stat().st_size / 1e6:.1f} MB)"

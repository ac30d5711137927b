"""The architectures, by the names that `--arch` takes."""

from collections.abc import Mapping
from typing import Any

from jddn.errors import JddnError
from jddn_training.networks.base import Network
from jddn_training.networks.jddn import Jddn
from jddn_training.networks.jddn_fast import JddnFast
from jddn_training.networks.jddn_temporal import JddnTemporal
from jddn_training.networks.smrnet import SmrNet, SmrNetVeil
from jddn_training.settings import parse

__all__ = ["ARCHITECTURES", "Network", "build"]

ARCHITECTURES: dict[str, type[Network]] = {
    kind.architecture: kind for kind in (Jddn, JddnFast, JddnTemporal, SmrNet, SmrNetVeil)
}


def build(architecture: str, settings: Mapping[str, Any]) -> Network:
    if architecture not in ARCHITECTURES:
        raise JddnError(
            f"unknown architecture {architecture!r}: choose from {', '.join(ARCHITECTURES)}"
        )
    kind = ARCHITECTURES[architecture]
    return kind(parse(kind.settings_type, settings, f"the settings of {architecture}"))

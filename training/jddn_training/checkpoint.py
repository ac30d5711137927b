"""Checkpoints: all that is needed to rebuild a network, loadable with `weights_only`."""

from pathlib import Path
from typing import Any

import torch

from jddn.atomic import replacing
from jddn.errors import JddnError
from jddn_training import networks
from jddn_training.networks import Network
from jddn_training.networks.blocks import ResBlock, zeroed

FORMAT_VERSION = 1


def save(path: Path, network: Network, **extras: Any) -> None:
    content = {
        "format_version": FORMAT_VERSION,
        "architecture": network.architecture,
        "settings": network.settings.model_dump(mode="json"),
        "weights": {
            name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()
        },
        **extras,
    }
    with replacing(path) as scratch, scratch.open("wb") as file:
        torch.save(content, file)


def read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            content: dict[str, Any] = torch.load(file, map_location="cpu", weights_only=True)
            version = int(content["format_version"])
        except Exception as error:  # unpickling a foreign file can raise anything
            raise JddnError(f"{path} is damaged, or not a checkpoint from jddn-train") from error
    if version > FORMAT_VERSION:
        raise JddnError(f"{path} has checkpoint format {version}, which needs a newer jddn")
    return content


def load_weights(network: Network, content: dict[str, Any]) -> None:
    try:
        network.load_state_dict(content["weights"])
    except RuntimeError as error:
        raise JddnError(
            f"the checkpoint's weights ({content['architecture']}, {content['settings']}) "
            f"do not fit this {network.architecture}"
        ) from error


def load_matching_layers(network: Network, content: dict[str, Any]) -> None:
    """Added blocks and scales start idle, so a deeper network begins where this one is."""
    own = network.state_dict()
    matching = {
        name: weight
        for name, weight in content["weights"].items()
        if name in own and own[name].shape == weight.shape
    }
    network.load_state_dict(matching, strict=False)
    for name, module in network.named_modules():
        if isinstance(module, ResBlock) and f"{name}.second.weight" not in matching:
            zeroed(module.second)
        elif name.startswith("rain_part.up.") and f"{name}.weight" not in matching:
            zeroed(module)


def load_network(path: Path) -> Network:
    content = read(path)
    network = networks.build(content["architecture"], content["settings"])
    load_weights(network, content)
    return network.eval()

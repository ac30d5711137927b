"""Files that users stored open whole in every later release."""

from pathlib import Path

import numpy as np
import pytest
import torch

from jddn import Derainer
from jddn.arrays import to_tensor
from jddn.inference.engine import Engine
from jddn.inference.providers import Cpu
from jddn.models import contract
from jddn_export import parity
from jddn_training import checkpoint

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.pt")), ids=lambda path: path.stem)
def test_a_stored_checkpoint_gives_the_same_picture(path):
    pictures = np.load(path.with_name("pictures.npz"))
    network = checkpoint.load_network(path)
    inputs = parity.inputs_for(network, to_tensor(pictures["rainy"]))
    with torch.no_grad():
        clean = network(*map(torch.tensor, inputs.values()))["clean"]
    assert np.abs(clean[0].permute(1, 2, 0).numpy() - pictures[path.stem]).max() < 1e-4


@pytest.mark.parametrize("path", sorted(STORED.glob("format-1/*.onnx")), ids=lambda path: path.stem)
def test_a_stored_onnx_file_gives_the_same_picture(path):
    pictures = np.load(path.with_name("pictures.npz"))
    layers = Derainer(path, "cpu").layers(pictures["rainy"] / 255)
    assert np.abs(layers.clean - pictures[path.stem]).max() < 1e-4


def test_a_stored_temporal_file_gives_the_same_picture():
    pictures = np.load(STORED / "format-2/pictures.npz")
    path = STORED / "format-2/jddn-temporal.onnx"
    planes = dict(
        zip(("image", "previous", "next"), np.dsplit(pictures["rainy"] / 255, 3), strict=True)
    )
    clean = Engine(path, Cpu()).restore(planes, {})["clean"]
    assert np.abs(clean - pictures[path.stem]).max() < 1e-4
    assert (
        len(list(Derainer(path, "cpu").frames([pictures["rainy"], 255 - pictures["rainy"]]))) == 2
    )


def test_the_current_formats_are_stored():
    assert list(STORED.glob(f"format-{checkpoint.FORMAT_VERSION}/*.pt"))
    assert list(STORED.glob(f"format-{contract.FORMAT_VERSION}/*.onnx"))

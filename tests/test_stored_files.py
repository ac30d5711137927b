"""Files that users stored open whole in every later release."""

from pathlib import Path

import numpy as np
import pytest
import torch

from jddn import Derainer
from jddn.arrays import to_tensor
from jddn.models import contract
from jddn_training import checkpoint

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.pt")), ids=lambda path: path.stem)
def test_a_stored_checkpoint_gives_the_same_picture(path):
    pictures = np.load(path.with_name("pictures.npz"))
    with torch.no_grad():
        clean = checkpoint.load_network(path)(torch.tensor(to_tensor(pictures["rainy"])))["clean"]
    assert np.abs(clean[0].permute(1, 2, 0).numpy() - pictures[path.stem]).max() < 1e-4


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.onnx")), ids=lambda path: path.stem)
def test_a_stored_onnx_file_gives_the_same_picture(path):
    pictures = np.load(path.with_name("pictures.npz"))
    layers = Derainer(path, "cpu").layers(pictures["rainy"] / 255)
    assert np.abs(layers.clean - pictures[path.stem]).max() < 1e-4


def test_the_current_formats_are_stored():
    assert list(STORED.glob(f"format-{checkpoint.FORMAT_VERSION}/*.pt"))
    assert list(STORED.glob(f"format-{1}/*.onnx"))

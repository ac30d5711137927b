"""Our own reading and cutting of ONNX files, on damaged ones."""

import contextlib
import tracemalloc
from pathlib import Path

import onnx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from helpers import ROOT, photo
from jddn import Derainer, JddnError, graph

MODEL = (ROOT / "tests/stored/format-1/jddn-fast.onnx").read_bytes()
# The graph's nodes come first, and its inputs and the metadata last. Between them lie weights.
PLACES = st.integers(0, 6000) | st.integers(len(MODEL) - 600, len(MODEL) - 1)


def with_metadata(**changes):
    model = onnx.load_from_string(MODEL)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, metadata | {f"jddn.{k}": v for k, v in changes.items()})
    onnx.save(model, "changed.onnx")
    return Path("changed.onnx")


@settings(max_examples=200)
@given(edits=st.lists(st.tuples(PLACES, st.integers(0, 3), st.binary(max_size=3)), min_size=1))
def test_a_damaged_file_is_cut_or_refused_in_little_memory(edits):
    damaged = bytearray(MODEL)
    for place, length, content in edits:
        damaged[place : place + length] = content
    tracemalloc.start()
    with contextlib.suppress(JddnError):
        info = graph.read_info(bytes(damaged))
        assert len(graph.cut(bytes(damaged), ["image"], info.whole_picture)) < 2 * len(MODEL)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * len(MODEL)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    key=st.sampled_from(sorted(graph.read_info(MODEL).to_metadata())),
    value=st.text(max_size=4) | st.lists(st.integers(), max_size=3).map(lambda n: str(n)[1:-1]),
)
def test_any_metadata_gives_a_picture_or_a_refusal(key, value):
    path = with_metadata(**{key.removeprefix("jddn."): value})
    with contextlib.suppress(JddnError):
        assert Derainer(path, "cpu").layers(photo()).clean.shape == photo().shape


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("tile_margin", "1000000000"),
        ("tile_margin", "-8"),
        ("tile_alignment", "0"),
        ("overview_size", "100000"),
        ("fixed_size", "14000,14000"),
        ("fixed_size", "1"),
        ("whole_picture", "image"),
        ("precision", "\x1b[2J"),
    ],
)
def test_absurd_metadata_is_named(key, value):
    with pytest.raises(JddnError, match=f"changed.onnx: .*jddn.{key}"):
        Derainer(with_metadata(**{key: value}), "cpu")


def test_a_cut_names_the_tensor_that_it_cannot_compute():
    with pytest.raises(JddnError, match="'fog'"):
        graph.cut(MODEL, ["image"], ["fog"])

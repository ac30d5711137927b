"""CUDA's selection and fallback logic, with a CPU session standing in for the GPU."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import onnx
import pytest

from helpers import photo, psnr, refusal, run, save, with_mist, with_rain
from jddn import Derainer, JddnError
from jddn.cli import installation
from jddn.inference import engine, providers
from jddn.inference.providers import CPU, CUDA
from jddn.models import catalog


@pytest.fixture
def gpu(monkeypatch):
    state = SimpleNamespace(works=True, room=10**9, settings=None, shapes=[])

    class Session(providers.ort.InferenceSession):
        def __init__(self, model, options, providers, **rest):
            self.on_cuda = providers[0] != CPU and state.works
            if providers[0] != CPU:
                state.settings = providers[0][1]
            super().__init__(model, options, providers=[CPU], **rest)

        def get_providers(self):
            return [CUDA, CPU] if self.on_cuda else [CPU]

    real_run = engine.Engine._run

    def run_within_memory(self, feeds, outputs):
        if "clean" in outputs:
            if feeds["image"][:, 0].size > state.room:
                raise RuntimeError("Failed to allocate memory for requested buffer")
            state.shapes.append(feeds["image"].shape)
        return real_run(self, feeds, outputs)

    monkeypatch.setattr(providers.ort, "InferenceSession", Session)
    monkeypatch.setattr(providers.ort, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(providers, "_preload_libraries", lambda: None)
    monkeypatch.setattr(engine.Engine, "_run", run_within_memory)
    return state


def test_auto_takes_cuda_and_fp16_where_cuda_works(gpu):
    derainer = Derainer(device=2)
    assert (derainer.provider, derainer.precision) == ("cuda", "fp16")
    assert gpu.settings["device_id"] == 2
    assert gpu.settings["cudnn_conv_algo_search"] == "HEURISTIC"


def test_cpu_never_touches_cuda(gpu):
    assert Derainer(provider="cpu").provider == "cpu"
    assert gpu.settings is None


def test_a_listed_but_broken_cuda_is_found_out(gpu, caplog):
    gpu.works = False
    assert Derainer().description == "cpu (int8)"
    assert not caplog.records
    assert "on cpu" in run(save("a.png"), "--provider", "cuda").stderr
    (warning,) = caplog.messages
    assert "CUDA is not available" in warning
    assert "cuDNN" in refusal("jddn-run", "a.png", "--provider", "cuda", "--no-fallback")


def test_batches_keep_one_shape_and_shrink_when_memory_runs_out(gpu, monkeypatch, exact):
    monkeypatch.setattr(engine, "_CUDA_TILE_SIDE", 640)
    image = with_rain(with_mist(photo(700, 1300)))
    derainer = Derainer(precision="fp32")
    expected, gpu.shapes = exact(image), []
    assert psnr(derainer(image), expected) > 50
    assert [shape[0] for shape in set(gpu.shapes)] == [4]

    gpu.room = 330**2
    assert psnr(derainer(image), expected) > 50
    gpu.room = 10
    with pytest.raises(JddnError, match="out of memory"):
        derainer(image)


# Listing a build's CUDA kernels needs a GPU. Each of these was looked up instead, for opset 18,
# in the CUDA table of ONNX Runtime's docs/OperatorKernels.md: do the same before adding one.
WITH_CUDA_KERNEL = re.findall(
    r"\w+",
    """Add AveragePool Cast Clip Concat Conv DepthToSpace Div GreaterOrEqual MaxPool Mul Neg Pad
    Reciprocal ReduceMax ReduceMin ReduceSum Relu Reshape Resize Shape Sigmoid Slice Split Squeeze
    Sub Tanh""",
)


def operators_without_cuda_kernel(model):
    return {node.op_type for node in model.graph.node} - {"Constant", *WITH_CUDA_KERNEL}


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_every_operator_has_a_cuda_kernel(precision):
    assert not operators_without_cuda_kernel(onnx.load(catalog.model_path("default", precision)))


def test_info_shows_providers_models_and_a_double_install(gpu, monkeypatch):
    gpu.works = False
    monkeypatch.setattr(
        installation.metadata, "distributions", lambda name: [SimpleNamespace(version="1.32")]
    )
    text = "\n".join(installation.describe_installation(0))
    assert "cuda: does not work" in text
    assert "default int8" in text
    assert "Both are installed" in text


def test_telemetry_is_off():
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


@pytest.mark.skipif(sys.platform != "linux", reason="reads each thread's affinity")
def test_threads_stay_on_the_cores_that_the_process_was_given():
    core = min(os.sched_getaffinity(0))
    script = f"""
import os
os.sched_setaffinity(0, [{core}])
import jddn, numpy
derainer = jddn.Derainer(provider="cpu")
derainer(numpy.zeros((64, 64, 3), "uint8"))
print(*set().union(*(os.sched_getaffinity(int(task)) for task in os.listdir("/proc/self/task"))))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [str(core)]

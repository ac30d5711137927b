"""CUDA's selection and fallback logic, with a CPU session standing in for the GPU."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import onnx
import pytest

from helpers import ROOT, photo, psnr, refusal, run, save, visible_files, with_mist, with_rain
from jddn import Derainer
from jddn.cli import installation
from jddn.errors import InferenceError
from jddn.inference import providers
from jddn.inference.providers import CPU, CUDA
from jddn.models import catalog

STORED_MODEL = ROOT / "tests/stored/format-1/jddn-fast.onnx"


@pytest.fixture
def gpu(monkeypatch):
    state = SimpleNamespace(works=True, cudnn=True, room=10**9, settings=None, shapes=[], faults=0)
    library = providers.onnxruntime()

    class Session(library.InferenceSession):
        def __init__(self, model, options, providers, **rest):
            self.on_cuda = providers[0] != CPU and state.works
            self.convolves = b"Conv" in model
            if providers[0] != CPU:
                state.settings = providers[0][1]
            super().__init__(model, options, providers=[CPU], **rest)

        def get_providers(self):
            return [CUDA, CPU] if self.on_cuda else [CPU]

    real_run = providers.run

    def run_as_a_gpu_would(session, feeds, outputs):
        if session.on_cuda and session.convolves and not state.cudnn:
            raise RuntimeError("cuDNN is unavailable\nand more")
        if "mist" not in outputs and feeds["image"].shape[2] > 16:
            if feeds["image"][:, 0].size > state.room:
                raise RuntimeError("Failed to allocate memory for requested buffer")
            if state.faults and feeds["image"].shape[2] == 33:
                raise RuntimeError("CUDNN_STATUS_EXECUTION_FAILED")
            state.shapes.append(feeds["image"].shape)
        return real_run(session, feeds, outputs)

    monkeypatch.setattr(library, "InferenceSession", Session)
    monkeypatch.setattr(library, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(providers, "_preload_libraries", lambda: None)
    monkeypatch.setattr(providers, "run", run_as_a_gpu_would)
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


def test_a_driver_without_cudnn_is_found_out(gpu, caplog):
    gpu.cudnn = False
    assert Derainer().provider == "cpu"
    assert Derainer(provider="cuda")(photo()).shape == photo().shape
    assert caplog.messages == ["CUDA is not available, so the CPU is used: cuDNN is unavailable"]


def test_only_fp32_does_without_tf32(gpu):
    Derainer(precision="fp32")
    assert gpu.settings["use_tf32"] == 0
    Derainer(precision="fp16")
    assert "use_tf32" not in gpu.settings


def test_batches_keep_one_shape_shrink_when_memory_runs_out_and_recover(gpu, monkeypatch):
    monkeypatch.setattr(providers, "_CUDA_TILE_SIDE", 400)
    image = with_rain(with_mist(photo(420, 1300)))
    expected = Derainer(STORED_MODEL, "cpu")(image)
    derainer = Derainer(STORED_MODEL)

    def shapes():
        gpu.shapes.clear()
        assert psnr(derainer(image), expected) > 50
        return set(gpu.shapes)

    ((batch, _, height, width),) = roomy = shapes()
    assert batch == 4
    gpu.room = 230**2
    assert all(n == 1 and h * w < height * width / 2 for n, _, h, w in shapes())
    gpu.room = 10**9
    for _ in range(20):
        derainer(image[:8, :8])
    assert shapes() == roomy
    gpu.room = 10
    with pytest.raises(InferenceError, match="out of memory"):
        derainer(image)


def test_an_inference_error_names_its_file_and_the_rest_go_on(gpu):
    gpu.faults = 1
    save("in/a.png"), save("in/b.png", photo(33, 40)), save("in/c.png")
    assert "b.png: inference failed: CUDNN" in run("in", "-o", "out", status=1).stderr
    assert visible_files("out") == ["a.png", "c.png"]


# Listing a build's CUDA kernels needs a GPU. Each of these was looked up instead, for opset 18,
# in the CUDA table of ONNX Runtime's docs/OperatorKernels.md: do the same before adding one.
WITH_CUDA_KERNEL = re.findall(
    r"\w+",
    """Add AveragePool Cast Clip Concat Conv DepthToSpace Div GreaterOrEqual Max MaxPool Min Mul Neg
    Pad Reciprocal ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape Resize Shape Sigmoid Slice
    Split Squeeze Sub Tanh""",
)


def operators_without_cuda_kernel(model):
    return {node.op_type for node in model.graph.node} - {"Constant", *WITH_CUDA_KERNEL}


@pytest.mark.parametrize("name", ["default", "default-video"])
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_every_operator_has_a_cuda_kernel(name, precision):
    assert not operators_without_cuda_kernel(onnx.load(catalog.model_path(name, precision)))


def test_info_shows_providers_models_and_a_double_install(gpu, monkeypatch):
    gpu.works = False
    monkeypatch.setattr(
        installation.metadata, "distributions", lambda name: [SimpleNamespace(version="1.32")]
    )
    text = "\n".join(installation.describe_installation(0))
    assert "cuda: does not work" in text
    assert "default int8" in text
    assert "Both are installed" in text


def test_telemetry_is_off_as_the_library_loads_and_the_environment_is_as_it_was():
    script = """
import os, sys
seen = []
def note(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        seen.append(os.environ.get("ORT_DISABLE_TELEMETRY"))
        if seen != ["1"]:
            os._exit(2)
sys.addaudithook(note)
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
import cv2, ray
before = dict(os.environ)
import jddn, jddn.jobs.cluster
assert not seen and os.environ == before
jddn.Derainer()
assert seen and os.environ == before
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert not result.stderr


def test_a_video_stays_on_cuda(gpu):
    frames = [with_rain(photo(), seed) for seed in range(3)]
    results = list(Derainer("fast").frames(frames))
    assert (gpu.settings["device_id"], gpu.shapes) == (
        0,
        [(1, 3, 48, 64), (1, 1, 48, 64), (1, 1, 48, 64)],
    )
    assert psnr(results[1], list(Derainer("fast", "cpu", "fp32").frames(frames))[1]) > 50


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

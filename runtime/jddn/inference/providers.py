"""ONNX Runtime sessions: on CUDA where it really works, else on the CPU."""

import contextlib
import functools
import io
import logging
import os
from typing import Any

from jddn import graph
from jddn.errors import JddnError, first_line
from jddn.models import catalog
from jddn.models.contract import IMAGE

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import

import onnxruntime as ort

type Session = ort.InferenceSession
PROVIDERS = ("auto", "cuda", "cpu")
CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"

ort.set_default_logger_severity(4)  # failures reach us as exceptions


class CudaUnavailable(JddnError):
    pass


def choose(provider: str, device: int, fallback: bool, threads: int) -> functools.partial[Session]:
    """The way to open sessions for this request."""
    if provider != "cpu":
        if (reason := why_no_cuda(device)) is None:
            return functools.partial(cuda_session, device=device)
        if provider == "cuda" and not fallback:
            raise CudaUnavailable(f"CUDA is not available: {reason}")
        if provider == "cuda":
            logging.getLogger("jddn").warning(
                "CUDA is not available, so the CPU is used: %s", reason
            )
    return functools.partial(cpu_session, threads=threads)


def why_no_cuda(device: int) -> str | None:
    """Only opening a session tells, so this opens one on an empty graph."""
    try:
        cuda_session(graph.cut(catalog.model_path().read_bytes(), [IMAGE], [IMAGE]), device)
    except CudaUnavailable as error:
        return str(error)
    return None


def _options(threads: int) -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = 4
    if not threads and (os.process_cpu_count() or 1) != os.cpu_count():
        threads = (
            os.process_cpu_count() or 1
        )  # given 0, ONNX Runtime pins threads to cores that are not ours
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # it takes a second block of memory for each new shape
    # Idle threads would otherwise spin on cores that decoding and encoding need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def cpu_session(model: bytes, threads: int = 0) -> Session:
    """With `threads` 0, all cores."""
    try:
        return ort.InferenceSession(
            model, _options(threads), providers=[CPU], enable_fallback=False
        )
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise JddnError(f"ONNX Runtime cannot load the model: {first_line(error)}") from error


def cuda_session(model: bytes, device: int) -> Session:
    if CUDA not in ort.get_available_providers():
        raise CudaUnavailable("this build of onnxruntime has no CUDA provider")
    _preload_libraries()
    settings = {
        "device_id": device,
        "cudnn_conv_algo_search": "HEURISTIC",
        "use_tf32": 0,  # so that fp32 gives the CPU's picture
    }
    try:
        session = ort.InferenceSession(
            model, _options(0), providers=[(CUDA, settings), CPU], enable_fallback=False
        )
    except Exception as error:
        raise CudaUnavailable(first_line(error)) from error
    if CUDA not in session.get_providers():  # asking for it raises nothing when it is missing
        raise CudaUnavailable(
            "the NVIDIA driver, CUDA 13 or cuDNN 9 did not load (the 'cuda' extra has the last two)"
        )
    return session


@functools.cache
def _preload_libraries() -> None:
    with contextlib.redirect_stdout(io.StringIO()):  # it prints what it does not find
        ort.preload_dlls()


def is_out_of_memory(error: Exception) -> bool:
    text = str(error)
    return any(s in text for s in ("Failed to allocate memory", "out of memory", "ALLOC_FAILED"))

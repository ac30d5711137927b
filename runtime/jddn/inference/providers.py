"""Where sessions run: on CUDA where it really works, else on the CPU."""

import contextlib
import ctypes
import functools
import io
import logging
import os
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from jddn import environment, graph
from jddn.arrays import Tensors
from jddn.errors import JddnError, first_line
from jddn.inference.tiles import Tiling
from jddn.models import catalog
from jddn.models.contract import CLEAN, IMAGE, ModelInfo

type Session = Any
"""An `onnxruntime.InferenceSession`."""

PROVIDERS = ("auto", "cuda", "cpu")
CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"

_FATAL_ONLY = 4
_CPU_TILE_SIDE = 1024
_INT8_ROOM = 1.56
"""int8 tensors are smaller, so its tiles can be larger and waste less on margins."""
_CUDA_TILE_SIDE = 1536
_CUDA_BATCH = 4


class CudaUnavailable(JddnError):
    pass


@functools.cache
def onnxruntime() -> Any:
    """The library, with its telemetry off."""
    with environment.variable("ORT_DISABLE_TELEMETRY", "1"):  # read once, at import
        import onnxruntime as library
    library.disable_telemetry_events()  # all that can be done if the program imported it first
    return library


@dataclass(frozen=True)
class Cpu:
    threads: int = 0
    """0 is all cores."""
    name = "cpu"
    precision = "int8"

    def open(self, model: bytes, precision: str = "fp32") -> Session:
        return _open(model, self.threads, [CPU])

    def tiling(self, info: ModelInfo) -> Tiling:
        int8 = info.precision == "int8"
        side = round(_CPU_TILE_SIDE * (_INT8_ROOM if int8 else 1))
        if info.tile_margin > side // 13:
            return Tiling(round(side * 2**0.5))  # wide margins would be most of a small tile
        # In int8, serial operators leave cores idle, which a second tile fills.
        cores = self.threads or os.process_cpu_count() or 1
        return Tiling(side, at_once=2, core_each=cores == 2) if int8 and cores > 1 else Tiling(side)


@dataclass(frozen=True)
class Cuda:
    device: int = 0
    name = "cuda"
    precision = "fp16"

    def open(self, model: bytes, precision: str = "fp32") -> Session:
        if CUDA not in onnxruntime().get_available_providers():
            raise CudaUnavailable("this build of onnxruntime has no CUDA provider")
        _preload_libraries()
        settings = {"device_id": self.device, "cudnn_conv_algo_search": "HEURISTIC"}
        if precision == "fp32":
            # So that it gives the CPU's picture. It would keep fp16 off the tensor cores.
            settings["use_tf32"] = 0
        session = _open(model, 0, [(CUDA, settings), CPU])
        if CUDA not in session.get_providers():  # asking for it raises nothing when it is missing
            raise CudaUnavailable(
                "the NVIDIA driver, CUDA 13 or cuDNN 9 did not load "
                "(the 'cuda' extra has the last two)"
            )
        return session

    def tiling(self, info: ModelInfo) -> Tiling:
        return Tiling(_CUDA_TILE_SIDE, batch=1 if info.fixed_size else _CUDA_BATCH)


type Provider = Cpu | Cuda


def choose(provider: str, device: int = 0, fallback: bool = True, threads: int = 0) -> Provider:
    if provider != "cpu":
        if (reason := why_no_cuda(device)) is None:
            return Cuda(device)
        fall_back(provider, fallback, reason)
    return Cpu(threads)


def fall_back(provider: str, allowed: bool, reason: str) -> None:
    """Say why the CPU is used, or refuse to. Only who asked for CUDA is warned."""
    if provider == "cuda" and not allowed:
        raise CudaUnavailable(f"CUDA is not available: {reason}")
    level = logging.WARNING if provider == "cuda" else logging.INFO
    logging.getLogger("jddn").log(level, "CUDA is not available, so the CPU is used: %s", reason)


def cpu_session(model: bytes) -> Session:
    return Cpu().open(model)


def why_no_cuda(device: int) -> str | None:
    """cuDNN loads at the first convolution, so only running one tells."""
    model = catalog.model_path(precision="fp16").read_bytes()
    try:
        # An empty graph finds most faults, in a fraction of the time. They are also logged,
        # by a global logger whose level is not ours to set.
        with environment.muted_standard_error():
            Cuda(device).open(graph.cut(model, [IMAGE], [IMAGE]), "fp16")
        session = Cuda(device).open(model, "fp16")
        run(session, {IMAGE: np.zeros((1, 3, 16, 16), np.float32)}, (CLEAN,))
    except Exception as error:  # ONNX Runtime's errors share no base class
        return first_line(error)
    return None


def run(session: Session, feeds: Tensors, outputs: tuple[str, ...]) -> Tensors:
    binding = session.io_binding()
    for name, tensor in feeds.items():
        binding.bind_cpu_input(name, tensor)
    for name in outputs:
        binding.bind_output(name)
    session.run_with_iobinding(binding)
    return {name: value.numpy() for name, value in zip(outputs, binding.get_outputs(), strict=True)}


def is_out_of_memory(error: Exception) -> bool:
    signs = ("Failed to allocate memory", "out of memory", "ALLOC_FAILED", "bad_alloc")
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def _open(model: bytes, threads: int, providers: list[Any]) -> Session:
    options = onnxruntime().SessionOptions()
    options.log_severity_level = _FATAL_ONLY  # failures reach us as exceptions
    cores = os.process_cpu_count() or 1
    # Given 0, ONNX Runtime would pin threads to cores that are not ours.
    options.intra_op_num_threads = threads or (0 if cores == os.cpu_count() else cores)
    options.enable_mem_pattern = False  # it takes a second block of memory for each new shape
    # Idle threads would otherwise spin on cores that decoding and encoding need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.intra_op.spin_duration_us", "100")
    try:
        return onnxruntime().InferenceSession(
            model, options, providers=providers, enable_fallback=False
        )
    except Exception as error:
        raise JddnError(f"ONNX Runtime cannot load the model: {first_line(error)}") from error


@functools.cache
def _preload_libraries() -> None:
    """They take 200 MiB, which is wasted without a driver."""
    with contextlib.suppress(OSError), contextlib.redirect_stdout(io.StringIO()):  # it prints
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        onnxruntime().preload_dlls()

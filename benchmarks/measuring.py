"""Clocks, memory and pictures for the benchmark."""

import ctypes
import platform
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from statistics import median

import numpy as np
import psutil
import torch
from skimage import data
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from jddn.arrays import Array
from jddn_training.synthesis.presets import PRESETS, render

Task = Callable[[], object]
_SECONDS_A_TURN = 0.25


def keep_freed_memory() -> None:
    """glibc returns large blocks at once, and the page faults can triple eager PyTorch's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)


def take_turns(tasks: dict[str, Task], rounds: int) -> dict[str, float]:
    """Median seconds of each task. Taking turns lets a noisy neighbour hit all alike."""
    times: dict[str, list[float]] = {name: [] for name in tasks}
    for turn in range(rounds + 1):
        for name, task in tasks.items():
            time.sleep(0.05)  # the task before may have left threads spinning
            turn_started = finished = time.perf_counter()
            while finished - turn_started < _SECONDS_A_TURN:
                started = time.perf_counter()
                task()
                finished = time.perf_counter()
                if turn:  # the first round warms up
                    times[name].append(finished - started)
    return {name: median(values) for name, values in times.items()}


def peak_mebibytes(command: Sequence[str]) -> float:
    """Resident memory, sampled every 2 ms."""
    peak = 0
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.002)
    assert process.returncode == 0, command
    return peak / 2**20


def operations(network: nn.Module, height: int, width: int) -> int:
    """Floating-point operations for one picture: two to a multiply-add."""
    device = next(network.parameters()).device
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, height, width, device=device))
    return int(counter.get_total_flops())


def rainy_picture(height: int, width: int, seed: int = 0) -> Array:
    """A photo that no model was trained or tuned on, mirrored to size so that it stays sharp."""
    scene = np.roll(data.stereo_motorcycle()[0], 7 * seed, 1)
    scene = np.pad(scene, ((0, height), (0, width), (0, 0)), "symmetric")[:height, :width]
    return render(np.random.default_rng(seed), scene.copy(), PRESETS["rain"]).rainy

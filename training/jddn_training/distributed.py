"""The processes of one run: one alone, or several under torchrun."""

import os

import torch
from torch import distributed, nn


class World:
    def __init__(self, workers: int | None = None) -> None:
        self.size = int(os.environ.get("WORLD_SIZE", 1))
        self.rank = int(os.environ.get("RANK", 0))
        self.is_main = self.rank == 0
        if torch.cuda.is_available():
            self.device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
            torch.cuda.set_device(self.device)
            torch.backends.cudnn.benchmark = True
            fast_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            self.device = torch.device("cpu")
            torch.set_flush_denormal(True)
            fast_bfloat16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        # On a CPU the network needs every core; a GPU needs them all to feed it.
        cores = (os.process_cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        spare = min(max(cores - 1, 1), 16) if self.device.type == "cuda" else 0
        self.workers = spare if workers is None else workers
        self.dtype = torch.bfloat16 if fast_bfloat16 else torch.float32
        if self.size > 1:
            distributed.init_process_group("nccl" if self.device.type == "cuda" else "gloo")

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def parallel(self, module: nn.Module) -> nn.Module:
        return nn.parallel.DistributedDataParallel(module) if self.size > 1 else module

    def all_max(self, *values: float) -> list[float]:
        """Clocks and signals differ between processes, which must yet decide alike."""
        if self.size == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX)
        return shared.tolist()

    def close(self) -> None:
        torch.set_flush_denormal(False)
        if self.size > 1:
            distributed.destroy_process_group()

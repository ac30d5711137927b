"""One ONNX file on one device, run as its whole-picture part and its local part."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from jddn import graph
from jddn.arrays import Array, Tensors, as_map, from_planes
from jddn.errors import JddnError, first_line, naming
from jddn.inference import providers, tiles
from jddn.models.contract import CLEAN, IMAGE, MIST

_CPU_TILE_SIDE = 1024
_INT8_ROOM = 1.44
"""int8 tensors are smaller, so its tiles can be larger and waste less on margins."""
_CUDA_TILE_SIDE = 1536
_CUDA_BATCH = 4
_SMALLEST_TILE_SIDE = 192


class Engine:
    def __init__(
        self, path: Path, open_session: Callable[[bytes], providers.Session], threads: int
    ) -> None:
        self.model = path.read_bytes()
        with naming(path):
            self.info = graph.read_info(self.model)
        self._open_session = open_session
        int8 = self.info.precision == "int8"
        # In int8, serial operators leave cores idle, which a second tile fills.
        self._tiles_at_once = 2 if threads != 1 and int8 else 1
        self._sessions: dict[tuple[tuple[str, ...], ...], providers.Session] = {}
        self._lock = threading.Lock()
        self.tile_side, self.batch = round(_CPU_TILE_SIDE * (_INT8_ROOM if int8 else 1)), 1
        self.on_cuda = providers.CUDA in (
            self._session((IMAGE, *self.info.whole_picture), (CLEAN,)).get_providers()
        )
        if self.on_cuda:
            self.tile_side, self.batch = _CUDA_TILE_SIDE, 1 if self.info.fixed_size else _CUDA_BATCH

    def survey(self, image: Array) -> Tensors:
        """What the whole-picture part finds: mist and light, as far as the model has them."""
        if not self.info.whole_picture:
            return {}
        overview = tiles.sample_overview(image, self.info.overview_size)
        return self._run({IMAGE: overview}, self.info.whole_picture)

    def restore(
        self, image: Array, survey: Tensors, keep_mist: bool, maps: Sequence[str] = ()
    ) -> Tensors:
        """`clean`, and each of the local part's `maps` as H×W, in the picture's own type."""
        if keep_mist and MIST in self.info.layers:
            survey = survey | {MIST: np.zeros((1, 1, 1, 1), np.float32)}
        while True:
            try:
                return self._restore_by_tiles(image, survey, maps)
            except Exception as error:
                if not providers.is_out_of_memory(error):
                    raise JddnError(f"inference failed: {first_line(error)}") from error
                if self.batch > 1:
                    self.batch //= 2
                elif self.tile_side > _SMALLEST_TILE_SIDE:
                    self.tile_side //= 2
                else:
                    raise JddnError(f"out of memory: {first_line(error)}") from error

    def _restore_by_tiles(self, image: Array, survey: Tensors, maps: Sequence[str]) -> Tensors:
        size = image.shape[:2]
        plan = tiles.plan_tiles(size[0], size[1], self.tile_side, self.info)
        results = {name: np.empty(size, image.dtype) for name in maps}
        results[CLEAN] = np.empty(image.shape, image.dtype)
        count = min(self.batch, len(plan))
        # The last batch overlaps the one before, since CUDA is slow at each new shape.
        batches = [plan[min(n, len(plan) - count) :][:count] for n in range(0, len(plan), count)]
        restore = partial(self._restore_batch, image, survey, results)
        if self.on_cuda or len(batches) == 1:
            list(map(restore, batches))
        else:
            with ThreadPoolExecutor(self._tiles_at_once) as pool:
                list(pool.map(restore, batches))
        return results

    def _restore_batch(
        self, image: Array, survey: Tensors, results: Tensors, batch: list[tiles.Tile]
    ) -> None:
        feeds = {IMAGE: _joined([tiles.cut_out(image, tile) for tile in batch])}
        for name, coarse in survey.items():
            feeds[name] = _joined([tiles.stretched_over(coarse, image.shape[:2], t) for t in batch])
        for name, output in self._run(feeds, tuple(results)).items():
            convert = from_planes if name == CLEAN else as_map
            for (rows, columns), planes in zip(batch, output, strict=True):
                kept = planes[:, rows.kept_of_tile, columns.kept_of_tile]
                results[name][rows.kept, columns.kept] = convert(kept, image.dtype)

    def _run(self, feeds: Tensors, outputs: tuple[str, ...]) -> Tensors:
        session = self._session(tuple(feeds), outputs)
        binding = session.io_binding()
        for name, tensor in feeds.items():
            binding.bind_cpu_input(name, tensor)
        for name in outputs:
            binding.bind_output(name)
        session.run_with_iobinding(binding)
        return dict(zip(outputs, binding.copy_outputs_to_cpu(), strict=True))

    def _session(self, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> providers.Session:
        with self._lock:
            if (inputs, outputs) not in self._sessions:
                part = graph.cut(self.model, inputs, outputs)
                self._sessions[inputs, outputs] = self._open_session(part)
            return self._sessions[inputs, outputs]


def _joined(tensors: list[Array]) -> Array:
    return tensors[0] if len(tensors) == 1 else np.concatenate(tensors)

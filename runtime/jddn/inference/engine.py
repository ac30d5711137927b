"""One ONNX file on one provider, run as its whole-picture part and its local part."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from jddn import graph
from jddn.arrays import Array, Tensors, as_map, bands, from_planes
from jddn.errors import InferenceError, first_line, naming
from jddn.inference import providers, scattering, tiles
from jddn.models.contract import CLEAN, IMAGE, LIGHT, MIST, RAIN


class Engine:
    def __init__(self, path: Path, provider: providers.Provider) -> None:
        self._model, self._provider = path.read_bytes(), provider
        self._sessions: dict[tuple[object, ...], providers.Session] = {}
        self._lock = threading.Lock()
        with naming(path):
            self.info = graph.read_info(self._model)
            if self.info.follows_from_layers:
                self._session(provider, (IMAGE,), (RAIN,))
            else:
                inputs = (IMAGE, *self.info.neighbours, *self.info.whole_picture)
                self._session(provider, inputs, (CLEAN,))
        self._backoff = tiles.Backoff(provider.tiling(self.info))

    def survey(self, image: Array) -> Tensors:
        """What the whole-picture part finds: mist and light, as far as the model has them."""
        if not self.info.whole_picture:
            return {}
        overview = tiles.sample_overview(image, self.info.overview_size)
        with _reported():
            return self._run(self._provider, {IMAGE: overview}, self.info.whole_picture)

    def restore(
        self, pictures: Tensors, survey: Tensors, keep_mist: bool = False, maps: Sequence[str] = ()
    ) -> Tensors:
        """From the H×W×C inputs to `clean`, and each of `maps` as H×W, in the inputs' own type."""
        if keep_mist and MIST in self.info.layers:
            survey = survey | {MIST: np.zeros((1, 1, 1, 1), np.float32)}
        with _reported():
            while True:
                tiling = self._backoff.tiling
                try:
                    results = self._restore_by_tiles(pictures, survey, maps, tiling)
                except Exception as error:
                    if not (providers.is_out_of_memory(error) and self._backoff.shrink(tiling)):
                        raise
                else:
                    self._backoff.succeed()
                    return results

    def _restore_by_tiles(
        self, pictures: Tensors, survey: Tensors, maps: Sequence[str], tiling: tiles.Tiling
    ) -> Tensors:
        image = pictures[IMAGE]
        plan = tiles.plan_tiles(image.shape[0], image.shape[1], tiling.side, self.info)
        results = {name: np.empty(image.shape[:2], image.dtype) for name in maps}
        results[CLEAN] = np.empty(image.shape, image.dtype)
        count = min(tiling.batch, len(plan))
        # The last batch overlaps the one before, since CUDA is slow at each new shape.
        batches = [plan[min(n, len(plan) - count) :][:count] for n in range(0, len(plan), count)]
        # No thread then waits for another, unless an odd tile would leave a core idle.
        core_each = tiling.core_each and len(batches) % tiling.at_once == 0
        provider = providers.Cpu(threads=1) if core_each else self._provider
        restore = partial(self._restore_batch, provider, pictures, survey, results)
        if tiling.at_once == 1 or len(batches) == 1:
            list(map(restore, batches))
        else:
            with ThreadPoolExecutor(tiling.at_once) as pool:
                list(pool.map(restore, batches))
        return results

    def _restore_batch(
        self,
        provider: providers.Provider,
        pictures: Tensors,
        survey: Tensors,
        results: Tensors,
        batch: list[tiles.Tile],
    ) -> None:
        size = pictures[IMAGE].shape[:2]
        feeds = {
            name: _joined([tiles.cut_out(picture, tile) for tile in batch])
            for name, picture in pictures.items()
        }
        if not self.info.follows_from_layers:
            for name, coarse in survey.items():
                feeds[name] = _joined([tiles.stretched_over(coarse, size, tile) for tile in batch])
            outputs = self._run(provider, feeds, tuple(results))
        else:  # the rest is quicker outside the graph, and next to free without mist
            outputs = feeds | self._run(provider, feeds, (RAIN,))
        for index, tile in enumerate(batch):
            _paste({name: tensor[index] for name, tensor in outputs.items()}, survey, tile, results)

    def _run(
        self, provider: providers.Provider, feeds: Tensors, outputs: tuple[str, ...]
    ) -> Tensors:
        return providers.run(self._session(provider, tuple(feeds), outputs), feeds, outputs)

    def _session(
        self, provider: providers.Provider, inputs: tuple[str, ...], outputs: tuple[str, ...]
    ) -> providers.Session:
        with self._lock:
            if (key := (provider, inputs, outputs)) not in self._sessions:
                part = graph.cut(self._model, inputs, outputs)
                self._sessions[key] = provider.open(part, self.info.precision)
            return self._sessions[key]


def _paste(layers: Tensors, survey: Tensors, tile: tiles.Tile, results: Tensors) -> None:
    """Put the kept part of a tile's C×H×W outputs into the results."""
    (rows, columns), size, dtype = tile, results[CLEAN].shape[:2], results[CLEAN].dtype
    misty = CLEAN not in layers and MIST in survey and survey[MIST].any()
    kept = {name: each[:, rows.kept_of_tile, columns.kept_of_tile] for name, each in layers.items()}
    for band in bands(*results[CLEAN][rows.kept, columns.kept].shape[:2]):
        planes = {name: each[:, band] for name, each in kept.items()}
        place = slice(rows.kept.start + band.start, rows.kept.start + band.stop), columns.kept
        if misty:
            planes[MIST] = tiles.stretched(survey[MIST][0, 0], size, *place)[None]
        for name, result in results.items():
            if name in planes:
                result[place] = (from_planes if name == CLEAN else as_map)(planes[name], dtype)
            else:
                result[place] = scattering.clean_of(planes, survey[LIGHT] if misty else None, dtype)


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors share no base class
        what = "out of memory" if providers.is_out_of_memory(error) else "inference failed"
        raise InferenceError(f"{what}: {first_line(error)}") from error


def _joined(tensors: list[Array]) -> Array:
    return tensors[0] if len(tensors) == 1 else np.concatenate(tensors)

"""Is the tile margin wide enough for these weights?"""

import cv2
import numpy as np
import onnx

from jddn import graph
from jddn.arrays import Array
from jddn.inference.providers import cpu_session
from jddn.models.contract import CLEAN, IMAGE
from jddn_export.parity import inputs_for, rainy_picture
from jddn_training.networks import Network

SEAM_TOLERANCE = 2 / 255
_STRIP = 64


def widen_margin(exported: onnx.ModelProto, network: Network) -> bool:
    """Until heavy rain shows no seam, in both. False if the settings' own margin is enough."""
    model, info = exported.SerializeToString(), network.info()
    session = cpu_session(
        graph.cut(model, (IMAGE, *info.neighbours, *info.whole_picture), (CLEAN,))
    )
    no_mist = dict.fromkeys(info.whole_picture, np.zeros((1, 1, 1, 1), np.float32))

    def clean(strips: Array) -> Array:
        result: Array = session.run(None, inputs_for(network, strips) | no_mist)[0]
        return result

    def seam(margin: int) -> float:
        """Between a strip and its first part, which ends `margin` past what is compared."""
        length, errors = 2 * _STRIP + margin, []
        for axis, size in ((2, (length, _STRIP)), (3, (_STRIP, length))):
            strips = _strips(*size)
            whole, tile = clean(strips), clean(strips.take(range(_STRIP + margin), axis))
            errors.append(np.abs(whole.take(range(_STRIP), axis) - tile.take(range(_STRIP), axis)))
        return max(float(error.max()) for error in errors)

    while seam(network.tile_margin) > SEAM_TOLERANCE:  # it is zero past the receptive field
        network.tile_margin += 2 * max(8, info.tile_alignment)
    onnx.helper.set_model_props(exported, network.info().to_metadata())
    return network.tile_margin > info.tile_margin


def _strips(height: int, width: int) -> Array:
    """Small and enlarged rain."""
    rng = np.random.default_rng(0)
    strips = [rainy_picture(rng, height // zoom, width // zoom)[0] for zoom in (1, 1, 2, 4)]
    return np.array([[cv2.resize(plane, (width, height)) for plane in strip] for strip in strips])

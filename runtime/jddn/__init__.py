"""Remove rain and mist from pictures.

from jddn import derain
clean = derain(image)  # an RGB array or a Pillow image
"""

from jddn.derainer import Derainer, derain
from jddn.errors import JddnError
from jddn.layers import Amounts, Layers
from jddn.models.catalog import model_path
from jddn.version import __version__

__all__ = ["Amounts", "Derainer", "JddnError", "Layers", "__version__", "derain", "model_path"]

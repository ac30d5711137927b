"""Remove rain and mist from pictures.

from jddn import derain
clean = derain(image)  # H×W×3 RGB
"""

from jddn.derainer import Derainer, derain
from jddn.errors import JddnError
from jddn.layers import Layers
from jddn.models.catalog import model_path
from jddn.version import __version__

__all__ = ["Derainer", "JddnError", "Layers", "__version__", "derain", "model_path"]

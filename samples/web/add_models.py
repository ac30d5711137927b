"""Usage: python add_models.py [NAME | FILE.onnx]...

Puts models beside the page, and lists them for it. By default, all the shipped still models.
"""

import json
import shutil
import sys
from pathlib import Path

from jddn import JddnError
from jddn.models import catalog

try:
    sources = {model: catalog.find_onnx(model) for model in sys.argv[1:] or catalog.shipped_names()}
except JddnError as error:
    sys.exit(str(error))

folder = Path(__file__).parent / "models"
folder.mkdir(exist_ok=True)
listed = []
for number, (model, source) in enumerate(sources.items()):
    file = f"{number}-{source.name}"  # those of two runs may share a name
    shutil.copyfile(source, folder / file)
    shipped = catalog.manifest().get(model)
    listed.append(
        {"label": f"{model}: {shipped.purpose}" if shipped else source.stem, "file": file}
    )
(folder / "list.json").write_text(json.dumps(listed), encoding="utf-8")

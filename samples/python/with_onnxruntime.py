"""Usage: python with_onnxruntime.py MODEL.onnx RAINY.jpg CLEAN.png"""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

model, source, target = sys.argv[1:]
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])

rainy = ImageOps.exif_transpose(Image.open(source)).convert("RGB")
image = np.asarray(rainy, np.float32).transpose(2, 0, 1)[None] / 255
(clean,) = session.run(["clean"], {"image": image})
Image.fromarray(np.rint(clean[0].transpose(1, 2, 0) * 255).astype(np.uint8)).save(target)

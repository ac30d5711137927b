"""Usage: python with_opencv.py MODEL.onnx RAINY.jpg CLEAN.png"""

import sys

import cv2
import numpy as np

model, source, target = sys.argv[1:]
network = cv2.dnn.readNetFromONNX(model)

rainy = cv2.imread(source)
if rainy is None:
    sys.exit(f"cannot read {source}")
network.setInput(cv2.dnn.blobFromImage(rainy, 1 / 255, swapRB=True))
clean = network.forward()[0].transpose(1, 2, 0)
if not cv2.imwrite(target, np.rint(clean[..., ::-1] * 255).astype(np.uint8)):
    sys.exit(f"cannot write {target}")

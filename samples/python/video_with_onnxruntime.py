"""Usage: python video_with_onnxruntime.py VIDEO-MODEL.onnx RAINY.mp4 FOLDER

Removes the streaks from one shot, and writes its frames as pictures.
"""

import math
import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
import onnxruntime

model, source, folder = sys.argv[1:]
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
flow_pixels = int(session.get_modelmeta().custom_metadata_map["jddn.flow_pixels"])
search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
search.setFinestScale(0)
search.setGradientDescentIterations(6)


def grey(frame):
    return cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)


def reduced(frame):
    factor = max(2, math.ceil(math.sqrt(frame[..., 0].size / flow_pixels)))
    height, width = (max(32, side // factor) for side in frame.shape[:2])
    whole_cells = grey(frame)[: height * factor, : width * factor]
    return cv2.resize(whole_cells, (width, height), interpolation=cv2.INTER_AREA)


def sampled(picture, flow):
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(picture, flow, None, flags, borderMode=cv2.BORDER_REPLICATE)


def aligned(luma, flow):
    zoom = np.float32([luma.shape[1] / flow.shape[1], luma.shape[0] / flow.shape[0]])
    return sampled(luma, cv2.resize(flow * zoom, luma.shape[::-1]))


video = cv2.VideoCapture(source)
Path(folder).mkdir(exist_ok=True)
frame, previous, number = video.read()[1], None, 0
while frame is not None:
    following = video.read()[1]
    image = grey(frame) / np.float32(255)
    neighbours = [] if previous is None else [previous]
    if following is not None:
        flow = search.calc(reduced(frame), reduced(following), None)
        neighbours.append(aligned(grey(following) / np.float32(255), flow))
    if not neighbours:
        sys.exit("a single picture needs the still model")
    # At either end, one neighbour stands in for the other.
    planes = {"image": image, "previous": neighbours[0], "next": neighbours[-1]}
    clean = session.run(["clean"], {k: v[None, None] for k, v in planes.items()})[0][0, 0]
    result = np.rint(frame - 255 * (image - clean)[..., None]).clip(0, 255).astype(np.uint8)
    cv2.imwrite(f"{folder}/{number:05}.png", result)
    if following is not None:
        previous = aligned(clean, -sampled(flow, -flow))  # the flow, inverted
    frame, number = following, number + 1

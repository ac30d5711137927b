"""Usage: python video_with_onnxruntime.py MODEL.onnx VIDEO-MODEL.onnx RAINY.mp4 FOLDER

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

from jddn.graph import cut

still_model, model, source, folder = sys.argv[1:]
without_mist = cut(Path(still_model).read_bytes(), ["image", "mist", "light"], ["clean"])
still = onnxruntime.InferenceSession(without_mist, providers=["CPUExecutionProvider"])
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
flow_pixels = int(session.get_modelmeta().custom_metadata_map["jddn.flow_pixels"])
search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
search.setFinestScale(0)
search.setGradientDescentIterations(3)


def grey(frame):
    return cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)


def reduced(frame):
    factor = max(2, math.ceil(math.sqrt(frame[..., 0].size / flow_pixels)))
    height, width = (max(32, side // factor) for side in frame.shape[:2])
    opened = cv2.morphologyEx(grey(frame), cv2.MORPH_OPEN, np.ones((1, 3), np.uint8))
    whole_cells = opened[: height * factor, : width * factor]
    return cv2.resize(whole_cells, (width, height), interpolation=cv2.INTER_AREA)


def sampled(picture, flow):
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(picture, flow, None, flags, borderMode=cv2.BORDER_REPLICATE)


def aligned(luma, flow):
    zoom = np.float32([luma.shape[1] / flow.shape[1], luma.shape[0] / flow.shape[0]])
    return sampled(luma, cv2.resize(flow * zoom, luma.shape[::-1]))


def first_cleaned(frame):
    image = cv2.dnn.blobFromImage(frame, 1 / 255, swapRB=True)
    zero = np.zeros((1, 1, 1, 1), np.float32)
    (clean,) = still.run(["clean"], {"image": image, "mist": zero, "light": zero.repeat(3, 1)})
    result = np.rint(255 * clean[0, ::-1].transpose(1, 2, 0)).astype(np.uint8)
    return result, grey(result) / np.float32(255)


def cleaned(frame, previous, following):
    image = grey(frame) / np.float32(255)
    planes = {"image": image, "previous": previous, "next": following}
    clean = session.run(["clean"], {k: v[None, None] for k, v in planes.items()})[0][0, 0]
    gain = ((1.1 - clean) / (1.1 - image))[..., None]  # as if the drops were white
    return np.rint(255 * (1.1 - (1.1 - frame / 255) * gain)).clip(0, 255).astype(np.uint8), clean


video = cv2.VideoCapture(source)
Path(folder).mkdir(exist_ok=True)
frame, previous, number = video.read()[1], None, 0
while frame is not None:
    following, ahead = video.read()[1], previous  # at the end, one neighbour stands in for both
    if following is not None:
        flow = search.calc(reduced(frame), reduced(following), None)
        if np.median(np.abs(flow[::8, ::8]).max(2)) < 0.1:  # a fixed camera
            flow *= np.abs(flow) > 0.35
        ahead = aligned(grey(following) / np.float32(255), flow)
    result, clean = first_cleaned(frame) if previous is None else cleaned(frame, previous, ahead)
    cv2.imwrite(f"{folder}/{number:05}.png", result)
    if following is not None:
        previous = aligned(clean, -sampled(flow, -flow))  # the flow, inverted
    frame, number = following, number + 1

"""From a checkpoint to one checked ONNX file."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxsim imports ONNX Runtime by itself

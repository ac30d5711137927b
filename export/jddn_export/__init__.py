"""From a checkpoint to one checked ONNX file."""

"""From an fp32 ONNX file to int8 or fp16, behind a quality gate."""

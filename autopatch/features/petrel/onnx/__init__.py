"""ONNX, its runtimes and OpenVINO."""

"""Check an ONNX export against PyTorch: each operator, the optimizer, and the whole model."""

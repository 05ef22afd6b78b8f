"""What `lowmem` and `fake-weights` share: tensors that live in files, and how they reach an ONNX model."""

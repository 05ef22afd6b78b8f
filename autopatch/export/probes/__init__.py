"""Compare an exported model with the eager one on probes: further inputs, made from the example.

It knows no exporter. ONNX and OpenVINO each bring a `Runtime`, and the dimensions that their export declares.
"""

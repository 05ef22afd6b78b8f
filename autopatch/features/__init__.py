"""The built-in features. Each folder's `FEATURE` says which of its modules patches which library.

Where several wrap one function, the lowest `order` is outermost:

    10  async-save    has the inner layers write into a snapshot
    20  fake-weights  opens the file itself, so that petrel does not download it
    40  onnx-check    sees what onnx-fix (45) has mended
    50  petrel        hands the inner layers a local file
    60  lowmem        copies from that file
    70  npu, cpu      read that file
"""

BUILT_IN = {
    "petrel": ("petrel",),
    "s3": ("petrel",),
    "npu": ("npu",),
    "cpu": ("cpu",),
    "async-save": ("async-save",),
    "onnx-check": ("onnx-check",),
    "onnx-fix": ("onnx-fix",),
    "fake-weights": ("fake-weights",),
    "onnx": ("onnx-check", "onnx-fix", "fake-weights"),
    "lowmem": ("lowmem",),
    "openvino": ("openvino",),
}

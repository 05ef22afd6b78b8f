"""The built-in features. Each folder's `FEATURE` says which of its modules patches which library.

Where several wrap one function, the lowest `order` is outermost:

    10  async-save  has the inner layers write into a snapshot
    50  petrel      hands the inner layers a local file
    70  npu, cpu    read that file
"""

BUILT_IN = {
    "petrel": ("petrel",),
    "s3": ("petrel",),
    "npu": ("npu",),
    "cpu": ("cpu",),
    "async-save": ("async-save",),
    "onnx-check": ("onnx-check",),
    "onnx-fix": ("onnx-fix",),
}

"""The built-in features. Each package's `FEATURE` says which of its modules patches which library."""


class Order:
    """Where several features wrap one function, from the outermost to the innermost.

    Plug-ins place themselves among these by number, so the numbers stay. An enum would cost an import at start-up.
    """

    ASYNC_SAVE = 10  # has the inner layers write into a snapshot
    FAKE_WEIGHTS = 20  # opens the file itself, so that petrel does not download it
    EXPORT_CHECK = 40  # sees what has been mended
    OPENVINO_CHECK = 43  # sees the model after the clean-up
    OPENVINO_CLEAN_UP = 44
    EXPORT_FIX = 45
    STORAGE = 50  # hands the inner layers a local file
    LOWMEM = 60  # copies from that file
    FAKE_WEIGHTS_OPTIMIZE = 60  # hides weights from the optimizer, after onnx-check has copied the model
    DEVICE = 70  # reads that file


BUILT_IN = {
    "petrel": ("petrel",),
    "s3": ("petrel",),
    "http": ("http",),
    "npu": ("npu",),
    "cpu": ("cpu",),
    "cuda-libs": ("cuda-libs",),
    "async-save": ("async-save",),
    "onnx-check": ("onnx-check",),
    "onnx-fix": ("onnx-fix",),
    "fake-weights": ("fake-weights",),
    "onnx": ("onnx-check", "onnx-fix", "fake-weights"),
    "lowmem": ("lowmem",),
    "openvino": ("openvino",),
}

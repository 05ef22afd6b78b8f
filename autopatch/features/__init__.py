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

# For each library that a patch names, a submodule that a repository's own package of that name would not have.
LIBRARY_MARKS = {
    "accelerate": "big_modeling",
    "av": "sidedata",
    "cv2": "load_config_py3",
    "datasets": "arrow_dataset",
    "decord": "video_loader",
    "deepspeed": "git_version_info",
    "duckdb": "bytes_io_wrapper",
    "faiss": "class_wrappers",
    "filelock": "version",
    "fsspec": "asyn",
    "functorch": "_src",
    "h5py": "_hl",
    "huggingface_hub": "_snapshot_download",
    "kernels": "_internals",
    "lightning": "__setup__",
    "lightning_fabric": "connector",
    "litdata": "streaming",
    "lmdb": "cffi",
    "matplotlib": "_pylab_helpers",
    "mlflow": "tracking",
    "mmengine": "_strategy",
    "numpy": "matrixlib",
    "onnx": "numpy_helper",
    "onnx_ir": "serde",
    "onnxruntime": "capi",
    "onnxscript": "onnx_opset",
    "openvino": "_pyopenvino",
    "pandas": "_libs",
    "peft": "peft_model",
    "PIL": "ImageFile",
    "polars": "lazyframe",
    "pyarrow": "_fs",
    "safetensors": "_safetensors_rust",
    "sentencepiece": "_sentencepiece",
    "SimpleITK": "_SimpleITK",
    "soundfile": "_soundfile",
    "tables": "hdf5extension",
    "tensorboard": "plugin_util",
    "tensorboardX": "x2num",
    "tokenizers": "pre_tokenizers",
    "torch": "_VF",
    "torch_npu": "npu",
    "torchaudio": "compliance",
    "torchcodec": "_frame",
    "torchvision": "_internally_replaced_utils",
    "transformers": "dependency_versions_check",
    "triton": "_C",
    "wandb": "wandb_agent",
    "webdataset": "tariterators",
}

"""Web addresses can be read wherever a path can."""

from autopatch.base import settings
from autopatch.engine import registry
from autopatch.engine.feature import Feature, Manifest
from autopatch.features import Order
from autopatch.features._shared import COMPILER, LAUNCHER, OPERATORS

_STDLIB = "opening descriptors os os_path links glob shutil forking"


def why_not_borrow() -> str | None:
    return "petrel is on, and its patches serve web addresses too" if registry.is_enabled("petrel") else None


def _setting_problems() -> list[str]:
    from autopatch.base import workspace

    return [] if why_not_borrow() else settings.problems(workspace.chosen_limit, workspace.chosen_root)


# petrel's patches work on any location. Left out are those that only a bucket needs, and those of libraries that fetch
# web addresses by themselves.
BORROWED = Manifest(
    "autopatch.features.petrel",
    at_start=[f"stdlib.{name}" for name in _STDLIB.split()],
    after_import={
        "torch": ["torch.serialization", "torch.open_files", "torch.hub"],
        "torch.autograd.profiler": ["torch.profiler"],
        "peft.config": ["huggingface.peft_config"],
        "peft.utils.other": ["huggingface.peft_files"],
        "peft.utils.save_and_load": ["huggingface.peft_weights"],
        "safetensors": ["huggingface.safetensors"],
        "sentencepiece": ["huggingface.sentencepiece"],
        "tokenizers": ["huggingface.tokenizers"],
        "transformers.modeling_utils": ["huggingface.transformers_speed"],
        "transformers.tokenization_utils_tokenizers": ["huggingface.transformers_tokenizers"],
        "transformers.utils.hub": ["huggingface.transformers_hub"],
        "numpy": ["tables.numpy"],
        "pyarrow": ["tables.pyarrow"],
        "pyarrow.dataset": ["tables.pyarrow_dataset"],
        "pyarrow.fs": ["tables.pyarrow_fs"],
        "pyarrow.parquet": ["tables.pyarrow_parquet"],
        "av": ["media.av"],
        "cv2": ["media.cv2", "media.cv2_classes"],
        "decord": ["media.decord"],
        "matplotlib.image": ["media.matplotlib"],
        "SimpleITK": ["media.simpleitk"],
        "soundfile": ["media.soundfile"],
        "torchaudio._backend": ["media.torchaudio"],
        "torchcodec.decoders._decoder_utils": ["media.torchcodec_decoders"],
        "torchcodec.encoders": ["media.torchcodec_encoders"],
        "torchvision.io.image": ["media.torchvision"],
        "PIL._imagingft": ["media.pillow"],
        "faiss": ["shards.faiss"],
        "h5py": ["shards.h5py", "shards.h5py_links"],
        "lmdb": ["shards.lmdb"],
        "sqlite3": ["shards.sqlite"],
        "tables": ["shards.pytables"],
        "onnx": ["onnx.onnx"],
        "onnx_ir": ["onnx.onnx_ir"],
        "onnxruntime": ["onnx.onnxruntime"],
        "openvino": ["onnx.openvino"],
        "torch.onnx": ["onnx.torchscript"],
    },
    unless=why_not_borrow,
)

FEATURE = Feature(
    "http",
    "http:// and https:// locations can be read wherever a path can",
    __name__,
    at_start=["stdlib"],
    after_import={
        "pandas.io.common": ["pandas"],
        "transformers.utils.hub": ["transformers"],
        "transformers.utils.peft_utils": ["transformers"],
        "transformers.tokenization_utils_base": ["transformers"],
        "transformers.modeling_utils": ["transformers"],
    },
    when_sought={"pip._internal": ["pip"]},  # so `doctor` does not import it, which would disable setuptools' distutils
    includes=[BORROWED, COMPILER, LAUNCHER, OPERATORS],
    yields_to="petrel",
    order=Order.STORAGE,
    setting_problems=_setting_problems,
)

"""Remote locations work wherever a path does."""

from autopatch.base import settings
from autopatch.engine.feature import Feature, Manifest
from autopatch.features import Order
from autopatch.features._shared import COMPILER, EXITS, LAUNCHER

_MODULES = {
    **{name: [name] for name in ("numpy", "safetensors", "sentencepiece", "torch")},
    "tokenizers": ["tokenizers", "tokenizers_hub"],
    "fsspec": ["fsspec"],
    "cv2": ["cv2"],
    "onnx": ["onnx"],
    "openvino": ["openvino"],
    "onnx_ir": ["onnx_ir"],
    "onnxruntime": ["onnxruntime"],
    "torch.onnx._internal.torchscript_exporter.utils": ["torch_onnx"],
    "datasets": ["datasets"],
    "lightning.fabric.utilities.cloud_io": ["lightning"],
    "lightning_fabric.utilities.cloud_io": ["lightning"],
    "pandas.io.common": ["pandas"],
    "PIL._imagingft": ["pillow"],
    "pyarrow": ["pyarrow"],
    "pyarrow.dataset": ["pyarrow_dataset"],
    "pyarrow.fs": ["pyarrow_fs"],
    "tensorboard.compat.tensorflow_stub.io.gfile": ["tensorboard"],
    "torch.autograd.profiler": ["torch_profiler"],
    "mmengine.fileio.io": ["mmengine"],
    "peft.config": ["peft_config"],
    "peft.utils.other": ["peft_files"],
    "peft.utils.save_and_load": ["peft_weights"],
    "torch.distributed.checkpoint.filesystem": ["torch_checkpoint"],
    "transformers.utils.hub": ["transformers", "transformers_hub"],
    "transformers.modeling_utils": ["transformers_speed"],
    "transformers.models.auto.modeling_auto": ["transformers_auto"],
    "transformers.tokenization_utils_tokenizers": ["transformers_tokenizers"],
}


def _load_mapping() -> None:
    from autopatch.storage.location import mounts

    mounts.clear()
    if settings.text("AUTOPATCH_PETREL_MAP"):  # its parser is dear to import
        from autopatch.storage import mapping

        mapping.load()


def _setting_problems() -> list[str]:
    from autopatch.base import workspace
    from autopatch.features.petrel import hub

    return settings.problems(_load_mapping, workspace.chosen_limit, workspace.chosen_root, hub.root)


FEATURE = Feature(
    "petrel",
    "s3://, cluster:s3:// and petrel:// locations work wherever a path does",
    Manifest(
        __name__,
        at_start=[
            "builtins",
            "os",
            "os_descriptors",
            "os_path",
            "fcntl",
            "filecmp",
            "glob",
            "pathlib",
            "shutil",
            "tempfile",
            "petrel_client",
            "children",
            "forks",
            "strays",
        ],
        after_import=_MODULES,
        includes=[EXITS, COMPILER, LAUNCHER],
    ),
    order=Order.STORAGE,
    setting_problems=_setting_problems,
)

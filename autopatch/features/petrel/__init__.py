"""Remote locations work wherever a path does."""

from autopatch.base import settings
from autopatch.engine.feature import Feature
from autopatch.features import Order
from autopatch.features._shared import COMPILER, EXITS, LAUNCHER

_STDLIB = ("opening", "descriptors", "os", "os_path", "links", "glob", "shutil", "children", "strays")


def _load_mapping() -> None:
    from autopatch.storage.location import mounts

    mounts.clear()
    if settings.text("AUTOPATCH_PETREL_MAP"):  # its parser is dear to import
        from autopatch.storage import mapping

        mapping.load()


def _setting_problems() -> list[str]:
    from autopatch.base import workspace
    from autopatch.features.petrel.huggingface import hub

    return settings.problems(_load_mapping, workspace.chosen_limit, workspace.chosen_root, hub.root)


FEATURE = Feature(
    "petrel",
    "s3://, cluster:s3:// and petrel:// locations work wherever a path does",
    __name__,
    # The engine itself imports much of the standard library, so none of it is waited for.
    at_start=[*(f"stdlib.{name}" for name in _STDLIB), "sdk.finder"],
    after_import={
        "torch": ["torch.serialization"],
        "torch.autograd.profiler": ["torch.profiler"],
        "torch.distributed.checkpoint.filesystem": ["torch.distributed"],
        "datasets": ["huggingface.datasets"],
        "huggingface_hub.file_download": ["huggingface.hub_downloads"],
        "huggingface_hub.hf_api": ["huggingface.hub_api"],
        "huggingface_hub.hf_file_system": ["huggingface.hub_file_system"],
        "peft.config": ["huggingface.peft_config"],
        "peft.utils.other": ["huggingface.peft_files"],
        "peft.utils.save_and_load": ["huggingface.peft_weights"],
        "safetensors": ["huggingface.safetensors"],
        "sentencepiece": ["huggingface.sentencepiece"],
        "tokenizers": ["huggingface.tokenizers"],
        "transformers.modeling_utils": ["huggingface.transformers_speed"],
        "transformers.models.auto.modeling_auto": ["huggingface.transformers_auto"],
        "transformers.tokenization_utils_tokenizers": ["huggingface.transformers_tokenizers"],
        "transformers.utils.hub": ["huggingface.transformers_hub"],
        "lightning.fabric.utilities.cloud_io": ["training.lightning"],
        "lightning_fabric.utilities.cloud_io": ["training.lightning"],
        "mmengine.fileio.io": ["training.mmengine"],
        "mlflow.tracking.registry": ["training.mlflow"],
        "tensorboardX.record_writer": ["training.tensorboardx"],
        "wandb.sdk.wandb_init": ["training.wandb"],
        "tensorboard.compat.tensorflow_stub.io.gfile": ["training.tensorboard"],
        "fsspec": ["tables.fsspec"],
        "numpy": ["tables.numpy"],
        "pandas.io.common": ["tables.pandas"],
        "pyarrow": ["tables.pyarrow"],
        "pyarrow.dataset": ["tables.pyarrow_dataset"],
        "pyarrow.fs": ["tables.pyarrow_fs"],
        "pyarrow.parquet": ["tables.pyarrow_parquet"],
        "cv2": ["media.cv2"],
        "PIL._imagingft": ["media.pillow"],
        "onnx": ["onnx.onnx"],
        "onnx_ir": ["onnx.onnx_ir"],
        "onnxruntime": ["onnx.onnxruntime"],
        "openvino": ["onnx.openvino"],
        "torch.onnx": ["onnx.torchscript"],
    },
    includes=[EXITS, COMPILER, LAUNCHER],
    order=Order.STORAGE,
    setting_problems=_setting_problems,
)

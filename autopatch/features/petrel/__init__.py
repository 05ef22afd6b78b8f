"""Remote locations work wherever a path does."""

import contextlib
import os

from autopatch.base import settings
from autopatch.engine.feature import Feature
from autopatch.features import Order
from autopatch.features._shared import COMPILER, EXITS, LAUNCHER, OPERATORS
from autopatch.features._shared.readers import READERS

_STDLIB = "opening descriptors os os_path links chdir glob shutil children forking commands strays"


def _load_mapping() -> None:
    """A child that starts in a bucket reads the mapping as its parent did. It may take that to tell where it is."""
    from autopatch.base import workspace
    from autopatch.storage.location import note_working_directory, remote_cwd

    if inherited := os.environ.get(workspace.STARTED_IN):
        with contextlib.suppress(settings.SettingError):
            _load_mapping_from(inherited)
        note_working_directory()
    here = ""
    with contextlib.suppress(OSError):
        here = os.getcwd()
    _load_mapping_from(inherited if inherited and remote_cwd else here)


def _load_mapping_from(start_folder: str) -> None:
    from autopatch.base import workspace
    from autopatch.storage.location import mounts

    workspace.start_folder = start_folder
    mounts.clear()
    if settings.text("AUTOPATCH_PETREL_MAP"):  # its parser is dear to import
        from autopatch.storage import mapping

        mapping.load()


def _setting_problems() -> list[str]:
    from autopatch.base import workspace
    from autopatch.features.petrel.huggingface import hub

    cache = workspace.chosen_limit, workspace.chosen_ttl, workspace.chosen_root
    found = settings.problems(_load_mapping, *cache, hub.root)
    if settings.text("AUTOPATCH_PETREL_OPTIONS"):  # its parser is dear to import
        from autopatch.storage.configuration import options

        found += options.problems()
    return found


FEATURE = Feature(
    "petrel",
    "s3://, cluster:s3:// and petrel:// locations work wherever a path does",
    __name__,
    # The engine itself imports much of the standard library, so none of it is waited for.
    at_start=[*(f"stdlib.{name}" for name in _STDLIB.split()), "sdk.finder"],
    after_import={
        **READERS,
        "multiprocessing.queues": ["stdlib.queues"],
        "torch.utils.data": ["torch.dataloader"],
        "torch.distributed.checkpoint.filesystem": ["torch.distributed"],
        "datasets": ["huggingface.datasets"],
        "huggingface_hub": ["huggingface.hub_downloads"],
        "huggingface_hub.hf_api": ["huggingface.hub_api"],
        "huggingface_hub.hf_file_system": ["huggingface.hub_file_system"],
        "transformers.models.auto.modeling_auto": ["huggingface.transformers_auto"],
        "lightning.fabric.utilities.cloud_io": ["training.lightning"],
        "lightning_fabric.utilities.cloud_io": ["training.lightning"],
        "mmengine.fileio.io": ["training.mmengine"],
        "mlflow": ["training.mlflow"],
        "tensorboardX.record_writer": ["training.tensorboardx"],
        "wandb.sdk.wandb_init": ["training.wandb"],
        "tensorboard.compat.tensorflow_stub.io.gfile": ["training.tensorboard"],
        "filelock": ["training.filelock"],
        "fsspec": ["tables.fsspec"],
        "pandas.io.common": ["tables.pandas"],
        "duckdb": ["tables.duckdb"],
        "polars": ["tables.polars", "tables.polars_copies"],
        "litdata": ["shards.litdata"],
        "webdataset": ["shards.webdataset"],
    },
    includes=[EXITS, COMPILER, LAUNCHER, OPERATORS],
    order=Order.STORAGE,
    setting_problems=_setting_problems,
)

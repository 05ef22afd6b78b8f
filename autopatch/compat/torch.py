"""torch, from 2.1: its devices, mixed precision, distributed package, compiler and files.

Its exporters and fake tensors are in `torch_export.py`.
"""

import sys
from functools import partial
from inspect import unwrap
from typing import Any

from autopatch.base.versions import Ability, Versions

SCALING_ON_ANY_DEVICE = Versions("torch>=2.3")  # before, GradScaler and its two kernels are CUDA's alone
AUTOCAST_BY_DEVICE = Versions("torch>=2.4")  # before, each kind of device has functions of its own
FLOAT16_ON_CPU = Versions("torch>=2.3")  # before, the CPU lacks its layer norm, and in 2.1 its matrix product
STORAGE_TO = Versions("torch>=2.4")
PINS_FOR_ANY_DEVICE = Versions("torch>=2.7")  # before, a DataLoader pins for CUDA unless it is told a device
PLACES_SUBCLASSES = Versions("torch>=2.5")  # `map_location` also moves tensors that have no storage
SAFE_GLOBALS = Versions("torch>=2.4")  # a program can add to what `weights_only=True` admits
SPLIT_GROUP = Versions("torch>=2.5")
PUBLIC_MESHES = Versions("torch>=2.2")
TRACE_RULES = Versions("torch>=2.3")  # the one module in which torch.compile decides what it reads
GLOO_TAKES_WHOLE_TENSORS = Versions("torch>=2.2")  # `all_gather_into_tensor` and `reduce_scatter_tensor`; bfloat16 too
GENERIC_STREAMS = Versions("torch>=2.5")  # `torch.Stream` and `torch.Event` take a device; `get_device_module` too
FSDP_GATHERS_INTO_ONE_BUFFER = Versions("torch>=2.3")  # an optimizer's states, one after the other
CHECKPOINT_IDS = Versions("torch>=2.3")  # before, a distributed checkpoint is named only to a writer or a reader

# Before, the zip writer holds the interpreter's lock, so a write in a thread would stop the program just as long.
BACKGROUND_SAVES = Ability(
    "torch>=2.3",
    "async-save does nothing: torch.save returns only when the file is written",
    features=("async-save",),
    essential=True,
)
COMPILED_CUDA_CODE = Ability(
    "torch>=2.3", "torch.compile does not compile: the code runs eagerly", features=("npu", "cpu")
)
FSDP_ON_CPU = Ability("torch>=2.3", "FSDP does not run on the CPU; use DistributedDataParallel", features=("cpu",))


def device_mesh_class() -> str:
    return f"torch.distributed.{'device_mesh' if PUBLIC_MESHES else '_tensor.device_mesh'}:DeviceMesh"


def flat_param_handle_class() -> str:
    return f"torch.distributed.fsdp.{'_flat_param' if PUBLIC_MESHES else 'flat_param'}:FlatParamHandle"


def accelerator_lacks(name: str) -> str | None:
    """The `unless` of a patch for a name in `torch.accelerator`, which grows with each release."""
    return None if hasattr(sys.modules["torch.accelerator"], name) else f"this version of torch has no {name}"


def skip_rules_module() -> str:
    """Where torch.compile lists the packages that it does not compile."""
    return f"torch._dynamo.{'trace_rules' if TRACE_RULES else 'skipfiles'}"


def is_written_for_cuda(module: str) -> bool:
    """Whether a module of torch knows no other device, and so must be translated as a program is."""
    return module.startswith("torch.cuda.amp.") and not AUTOCAST_BY_DEVICE


def autocast_function(name: str, kind: str) -> Any:
    """`torch.is_autocast_enabled`, or one of its three kin, for one kind of device and unpatched."""
    torch = sys.modules["torch"]
    if AUTOCAST_BY_DEVICE:
        return partial(unwrap(getattr(torch, name)), kind)
    if kind == "cuda":
        return unwrap(getattr(torch, name.replace("_dtype", "_gpu_dtype")))
    if kind == "cpu":
        return getattr(torch, name.replace("autocast", "autocast_cpu"))
    return getattr(getattr(torch, kind), name)


def grad_scaler(**options: Any) -> Any:
    """A GradScaler for CUDA, which the translation puts on the target."""
    torch = sys.modules["torch"]
    return (torch.amp if SCALING_ON_ANY_DEVICE else torch.cuda.amp).GradScaler(**options)


def move_storage(storage: Any, device: Any, non_blocking: bool) -> Any:
    if device.type == "cpu":
        return storage.cpu()
    if STORAGE_TO:
        return storage.to(device=device, non_blocking=non_blocking)
    return getattr(storage, device.type)(device.index, non_blocking)


def gloo_can_reduce(collective: str, dtype: Any, operation: str) -> bool:
    # Gloo has these two from torch 2.9, but not as NCCL does. Its `reduce_scatter` has no future. Its average divides
    # in place, which autograd records, and which fails on integers, parameters and inference tensors.
    if operation == "AVG" or collective == "reduce_scatter":
        return False
    return bool(
        GLOO_TAKES_WHOLE_TENSORS or ("scatter" not in collective and dtype is not sys.modules["torch"].bfloat16)
    )


def all_gather_single(*args: Any, **kwargs: Any) -> Any:
    """The older name warns where the newer one exists."""
    distributed = sys.modules["torch"].distributed
    return getattr(distributed, "all_gather_single", distributed.all_gather_into_tensor)(*args, **kwargs)


def user_allowed_globals() -> dict[str, Any]:
    """What the program has added to the globals that `weights_only=True` admits."""
    return dict(sys.modules["torch._weights_only_unpickler"]._get_user_allowed_globals()) if SAFE_GLOBALS else {}

"""`nn.DataParallel` on a target that cannot copy a module across devices: it runs as it does with one GPU."""

from typing import Any

import torch

from autopatch.base import log
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.cuda.target import target, translate

_PARALLEL = "torch.nn.parallel"


def _copies(name: str) -> list[str]:
    return [f"{_PARALLEL}:{name}", f"{_PARALLEL}.data_parallel:{name}"]


def _keeps_to_one_device() -> bool:
    return bool(target()) and not target().has_data_parallel()


def _index(device: Any) -> int:
    index = device if isinstance(device, int) else torch.device(device).index
    return int(torch.cuda.current_device() if index is None else index)


@patch(f"{_PARALLEL}.data_parallel:DataParallel.__init__")
def data_parallel(
    init: Function, self: Any, /, module: Any, device_ids: Any = None, output_device: Any = None, dim: int = 0
) -> None:
    """Run DataParallel on the first of its devices, unless the target's package spreads it over them.

    Why: torch's own copies between devices are CUDA's, and without a GPU it leaves `device_ids` empty.
    """
    if not _keeps_to_one_device():
        init(self, module, device_ids, output_device, dim)
        return
    if device_ids is None:
        device_ids = range(target().module.device_count())
    init(self, module, [_index(each) for each in device_ids[:1]], output_device, dim)
    if not device_ids:  # CUDA_VISIBLE_DEVICES leaves none
        return
    if len(device_ids) > 1:
        log.warning(
            f"{target().name}: DataParallel runs the whole batch on one device; DistributedDataParallel uses all"
        )
    self.device_ids, self.dim = [first := _index(device_ids[0])], dim
    self.output_device = first if output_device is None else _index(output_device)
    self.src_device_obj = translate(first)
    module.to(self.src_device_obj)


@patch(f"{_PARALLEL}._functions:Scatter.apply")
def scatter_by_moving(scatter: Function, kind: type, /, devices: Any, sizes: Any, dim: int, tensor: Any) -> Any:
    """Move DataParallel's inputs with ordinary operators.

    Why: it scatters them in CUDA's native code, also to one device.
    """
    if not _keeps_to_one_device():
        return scatter(kind, devices, sizes, dim, tensor)
    parts = (
        [tensor] if len(devices) == 1 else tensor.split(list(sizes), dim) if sizes else tensor.chunk(len(devices), dim)
    )
    return tuple(part.to(translate(device)) for part, device in zip(parts, devices, strict=False))


@patch(f"{_PARALLEL}._functions:Gather.apply")
def gather_by_moving(gather: Function, kind: type, /, device: Any, dim: int, *parts: Any) -> Any:
    """Join outputs with ordinary operators, for subclasses that gather them even from one device.

    Why: that, too, is CUDA's native code.
    """
    if not _keeps_to_one_device():
        return gather(kind, device, dim, *parts)
    return torch.cat([torch.atleast_1d(part).to("cpu" if device == -1 else translate(device)) for part in parts], dim)


@patch(f"{_PARALLEL}.replicate:replicate", aliases=_copies("replicate"))
def replicate_as_itself(replicate: Function, /, network: Any, devices: Any, detach: bool = False) -> Any:
    """Let a module be its own replica, where it is on the one device that is asked for.

    Why: subclasses replicate it even then.
    """
    if not _keeps_to_one_device() or detach or not (target().is_cpu or len(devices) == 1):
        return replicate(network, devices, detach)
    return [network] * len(devices)


@patch(f"{_PARALLEL}.parallel_apply:parallel_apply", aliases=_copies("parallel_apply"))
def apply_in_turn(apply: Function, /, modules: Any, inputs: Any, kwargs_tup: Any = None, devices: Any = None) -> Any:
    """Run replicas one after the other.

    Why: torch gives each a thread with a stream of a device that it does not see.
    """
    if not _keeps_to_one_device():
        return apply(modules, inputs, kwargs_tup, devices)
    calls = zip(modules, inputs, kwargs_tup or [{}] * len(modules), strict=True)
    return [module(*(args if isinstance(args, list | tuple) else [args]), **kwargs) for module, args, kwargs in calls]


@patch(f"{_PARALLEL}:data_parallel", aliases=[f"{_PARALLEL}.data_parallel:data_parallel"])
def data_parallel_function(
    original: Function,
    /,
    module: Any,
    inputs: Any,
    device_ids: Any = None,
    output_device: Any = None,
    dim: int = 0,
    module_kwargs: Any = None,
) -> Any:
    """Run the function `data_parallel` as the class is run.

    Why: it looks for GPUs itself.
    """
    if not _keeps_to_one_device():
        return original(module, inputs, device_ids, output_device, dim, module_kwargs)
    inputs = inputs if isinstance(inputs, tuple) else () if inputs is None else (inputs,)
    return torch.nn.DataParallel(module, device_ids, output_device, dim)(*inputs, **(module_kwargs or {}))

"""Making and moving tensors, storages and generators.

torch.compile and tensor subclasses may call a wrapper twice, so each of these leaves translated arguments as they are.
"""

from collections.abc import Iterator
from typing import Any

import torch

from autopatch.compat import torch as compat
from autopatch.engine.patch import Function, patch, setup
from autopatch.features._shared.cuda.stand_ins import replacing, stand_in
from autopatch.features._shared.cuda.target import is_cuda, sees_cuda, target, translate, translated

_PINNED = "_autopatch_pinned"
# These are written by hand in torch, and have no schema under their names.
_WITHOUT_SCHEMA = (
    *("torch:asarray", "torch:from_dlpack", "torch.utils.dlpack:from_dlpack"),
    *("torch:Tensor.new", "torch:Tensor.new_tensor"),
    *("torch.nested:nested_tensor", "torch.nested:as_nested_tensor"),
)
_HAVE_OWN_PATCHES = ("to", "Generator")


def _factories() -> list[str]:
    """The functions and methods that make a tensor on a `device=`, found in torch's own operator schemas."""
    names = {
        schema.name.removeprefix("aten::")
        for schema in torch._C._jit_get_all_schemas()
        if schema.name.startswith("aten::") and "Device? device" in str(schema).partition("*")[2]
    }
    found = list(_WITHOUT_SCHEMA)
    for name in sorted(names.difference(_HAVE_OWN_PATCHES)):
        if name in vars(torch):
            found.append(f"torch:{name}")
        elif hasattr(torch.Tensor, name):
            found.append(f"torch:Tensor.{name}")
        elif name.startswith("fft_"):
            found.append(f"torch.fft:{name.removeprefix('fft_')}")
    return found


@patch("torch:empty", aliases=_factories())
def factory(make: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Translate `device=` in every function and `new_*` method that makes a tensor.

    Why: a mode that sees every operator would double the cost of small ones, and miss other threads.
    """
    if "device" in kwargs:
        kwargs["device"] = translate(kwargs["device"])
    if kwargs.get("pin_memory") is True and target().is_cpu:
        return _pinned(make(*args, **kwargs | {"pin_memory": False}))
    return make(*args, **kwargs)


@patch("torch:Tensor.to")
def tensor_to(to: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Translate the device of `Tensor.to`.

    Why: it is how most code moves a tensor.
    """
    if not is_cuda(args[0] if args else kwargs.get("device")):
        return to(self, *args, **kwargs)
    args, kwargs = translated(args, kwargs)
    if not (accelerator := target()).casts_to_float64 and self.device.type == accelerator.name:
        wants_float64 = any(each is torch.float64 for each in (*args, kwargs.get("dtype")))
        self = self.cpu() if wants_float64 and self.dtype is not torch.float64 else self
    return to(self, *args, **kwargs)


@patch("torch._C._nn:_parse_to")
def module_to(parse: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Translate the device of `Module.to`.

    Why: it reads the device before it moves any tensor, and a vendor's package may prepare weights by what it read.
    """
    args, kwargs = translated(args, kwargs)
    return parse(*args, **kwargs)


@setup("torch")
def generator() -> Iterator[None]:
    """Translate the device of `torch.Generator`.

    Why: it is a native class that reads the device itself.
    """

    def translating(original: type) -> type:
        def make(*args: Any, **kwargs: Any) -> Any:
            args, kwargs = translated(args, kwargs)
            return original(*args, **kwargs)

        return stand_in("torch.Generator", original, make, lambda value: isinstance(value, original))

    yield from replacing(torch, {"Generator": translating})


@patch("torch:Tensor.cuda")
def tensor_cuda(cuda: Function, self: Any, /, device: Any = None, non_blocking: Any = False, **kwargs: Any) -> Any:
    """Send `.cuda()` of tensors, and so of modules, to the target.

    Why: it names CUDA without an argument.
    """
    if not target():
        return cuda(self, device, non_blocking, **kwargs)
    return self.to(translate("cuda" if device is None else device), non_blocking=non_blocking, **kwargs)


@patch("torch:UntypedStorage.cuda", "torch:TypedStorage.cuda")
def storage_cuda(cuda: Function, self: Any, /, device: Any = None, non_blocking: Any = False) -> Any:
    """Send `.cuda()` of storages to the target.

    Why: `map_location=lambda storage, _: storage.cuda()` is a common way to load a checkpoint.
    """
    if not target():
        return cuda(self, device, non_blocking)
    return compat.move_storage(self, torch.device(translate("cuda" if device is None else device)), non_blocking)


@patch("torch:UntypedStorage.to", "torch:TypedStorage.to", unless=compat.STORAGE_TO.unmet)
def storage_to(to: Function, self: Any, /, *, device: Any, non_blocking: Any = False) -> Any:
    """Translate the device of a storage's `to`.

    Why: storages do not go through `Tensor.to`.
    """
    if is_cuda(device) and target():
        device = torch.device(translate(device))
        if device.type == self.device.type == "cpu":
            return self
    return to(self, device=device, non_blocking=non_blocking)


@patch("torch:UntypedStorage.__new__", "torch:TypedStorage.__init__")
def new_storage(make: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Translate the device of a new storage.

    Why: storages are not made by the tensor factories.
    """
    if "device" in kwargs:
        kwargs["device"] = translate(kwargs["device"])
    return make(*args, **kwargs)


@patch("torch:Tensor.is_cuda", "torch:UntypedStorage.is_cuda", "torch:TypedStorage.is_cuda")
def is_cuda_property(get: Function, self: Any, /) -> Any:
    """Say that whatever is on the target is on CUDA, except to libraries that choose a device themselves.

    Why: programs assert it, and use it to decide where new tensors go.
    """
    return get(self) or (self.device.type == target().name and sees_cuda())


@patch("torch:Tensor.get_device")
def get_device(get: Function, self: Any, /) -> Any:
    """Give a CPU tensor the current device's index when the CPU stands in for CUDA.

    Why: programs build a device's name from it once `is_cuda` is true, and -1 makes none.
    """
    index = get(self)
    return torch.cuda.current_device() if index < 0 and self.device.type == target().name and sees_cuda() else index


@patch("torch.utils._device:DeviceContext.__init__")
def default_device(initialize: Function, self: Any, /, device: Any) -> Any:
    """Translate `with torch.device(...)` and `set_default_device`.

    Why: they put their device into factories below our patches.
    """
    return initialize(self, translate(device))


@patch("torch:Tensor.pin_memory")
def pin_memory(pin: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Make `pin_memory` a plain copy when the CPU is the target.

    Why: there is nothing to pin memory for, and torch raises.
    """
    if target().is_cpu:
        return self if self.is_pinned() else _pinned(self.clone())
    args, kwargs = translated(args, kwargs)
    return pin(self, *args, **kwargs)


@patch("torch:Tensor.is_pinned")
def is_pinned(ask: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Say that what `pin_memory` returned is pinned.

    Why: prefetchers assert it.
    """
    if target().is_cpu:
        return self.layout == torch.strided and hasattr(self.untyped_storage(), _PINNED)
    args, kwargs = translated(args, kwargs)
    return ask(self, *args, **kwargs)


def _pinned(tensor: Any) -> Any:
    if tensor.layout == torch.strided:
        setattr(tensor.untyped_storage(), _PINNED, True)
    return tensor


@patch("torch:Tensor.record_stream")
def record_stream(record: Function, self: Any, /, s: Any) -> Any:
    """Accept `record_stream` when the CPU is the target.

    Why: it keeps memory alive for work that is still queued, and the CPU queues none.
    """
    return None if self.device.type == "cpu" and target().is_cpu else record(self, s)


@patch("torch.utils.data.dataloader:_BaseDataLoaderIter.__init__")
def data_loader(initialize: Function, self: Any, /, loader: Any) -> Any:
    """Let a DataLoader pin memory for the target, and quietly not pin any when that is the CPU.

    Why: torch warns on every epoch that there is no accelerator, and older versions pin for CUDA or not at all.
    """
    if not loader.pin_memory or not target():
        return initialize(self, loader)
    asked = loader.pin_memory, loader.pin_memory_device
    loader.pin_memory = not target().is_cpu
    device = asked[1] or ("" if compat.PINS_FOR_ANY_DEVICE else "cuda")
    loader.pin_memory_device = translate(device) if loader.pin_memory else ""
    try:
        return initialize(self, loader)
    finally:
        loader.pin_memory, loader.pin_memory_device = asked

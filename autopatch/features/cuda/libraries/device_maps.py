"""The dicts with which accelerate and transformers spread a model over devices."""

from typing import Any

from autopatch.features.cuda.target import is_cuda, target, translate


def translate_place(device: Any) -> Any:
    """Both libraries take an index for one of the NPU's, and recognise the CPU only as a string."""
    if not is_cuda(device):
        return device
    if target() == "cpu":
        return "cpu"
    return device if isinstance(device, int) else translate(device)


def translate_map(device_map: Any) -> Any:
    if not isinstance(device_map, dict) or not any(map(is_cuda, device_map.values())):
        return device_map
    return {module: translate_place(device) for module, device in device_map.items()}


def translate_budgets(max_memory: Any) -> Any:
    """On the CPU, the memory allowed on each GPU is added to the CPU's."""
    if target() != "cpu" or not max_memory or not any(type(device) is int for device in max_memory):
        return max_memory
    from accelerate.utils import convert_file_size_to_int

    in_memory = [device for device in max_memory if type(device) is int or device == "cpu"]
    others = {device: size for device, size in max_memory.items() if device not in in_memory}
    return {"cpu": sum(convert_file_size_to_int(max_memory[device]) for device in in_memory)} | others

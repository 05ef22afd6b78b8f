"""NVML's counts, names and memory, for the devices that the program sees."""

import os
from dataclasses import dataclass
from operator import index as as_index
from typing import Any, NoReturn

from autopatch.devices import cuda

__version__ = "12.575.51"

NVML_SUCCESS = 0
NVML_ERROR_UNINITIALIZED = 1
NVML_ERROR_INVALID_ARGUMENT = 2
NVML_ERROR_NOT_SUPPORTED = 3
NVML_ERROR_NO_PERMISSION = 4
NVML_ERROR_NOT_FOUND = 6
NVML_ERROR_DRIVER_NOT_LOADED = 9
NVML_ERROR_LIBRARY_NOT_FOUND = 12
NVML_ERROR_FUNCTION_NOT_FOUND = 13
NVML_ERROR_GPU_IS_LOST = 15
NVML_ERROR_UNKNOWN = 999
NVML_TEMPERATURE_GPU = 0
nvmlMemory_v2 = 0x02000028


class NVMLError(Exception):
    value = NVML_ERROR_UNKNOWN


class NVMLError_Uninitialized(NVMLError):
    value = NVML_ERROR_UNINITIALIZED


class NVMLError_InvalidArgument(NVMLError):
    value = NVML_ERROR_INVALID_ARGUMENT


class NVMLError_NotSupported(NVMLError):
    value = NVML_ERROR_NOT_SUPPORTED


# The rest are never raised, but programs name them in `except`.
class NVMLError_NoPermission(NVMLError):
    value = NVML_ERROR_NO_PERMISSION


class NVMLError_NotFound(NVMLError):
    value = NVML_ERROR_NOT_FOUND


class NVMLError_DriverNotLoaded(NVMLError):
    value = NVML_ERROR_DRIVER_NOT_LOADED


class NVMLError_LibraryNotFound(NVMLError):
    value = NVML_ERROR_LIBRARY_NOT_FOUND


class NVMLError_FunctionNotFound(NVMLError):
    value = NVML_ERROR_FUNCTION_NOT_FOUND


class NVMLError_GpuIsLost(NVMLError):
    value = NVML_ERROR_GPU_IS_LOST


@dataclass(frozen=True)
class c_nvmlDevice_t:
    index: int


@dataclass(frozen=True)
class c_nvmlMemory_t:
    total: int
    free: int
    used: int
    reserved: int = 0  # by the driver; the second version of the record has it


_users = 0  # NVML counts the calls of nvmlInit, and stays up until as many of nvmlShutdown


def _check_initialized() -> None:
    if not _users:
        raise NVMLError_Uninitialized("Uninitialized: call nvmlInit() first")


def _devices() -> Any:
    """The target's counterpart of `torch.cuda`, or that module itself where no call is translated."""
    _check_initialized()
    import torch

    from autopatch.features._shared.cuda.target import target, why_not_translate

    return target().module if target() and not why_not_translate() else torch.cuda


def nvmlInit() -> None:
    global _users
    _users += 1


def nvmlShutdown() -> None:
    global _users
    _check_initialized()
    _users -= 1


def nvmlDeviceGetCount() -> int:
    return int(_devices().device_count())


def nvmlDeviceGetHandleByIndex(index: int) -> c_nvmlDevice_t:
    index, count = as_index(index), nvmlDeviceGetCount()
    if 0 <= index < count:
        return c_nvmlDevice_t(index)
    # The real NVML numbers hidden devices too, so a careful program looks its index up in this variable.
    visible = cuda.parse_visible(os.environ.get(cuda.VISIBLE_DEVICES, ""))[:count]
    if str(index) in visible:
        return c_nvmlDevice_t(visible.index(str(index)))
    raise NVMLError_InvalidArgument(f"Invalid Argument: there is no device {index}; this process sees {count}")


def nvmlDeviceGetIndex(handle: c_nvmlDevice_t) -> int:
    _check_initialized()
    return handle.index


def nvmlDeviceGetName(handle: c_nvmlDevice_t) -> str:
    return str(_devices().get_device_name(handle.index))


def nvmlDeviceGetMemoryInfo(handle: c_nvmlDevice_t, version: int | None = None) -> c_nvmlMemory_t:
    if version not in (None, nvmlMemory_v2):
        raise NVMLError_InvalidArgument(f"Invalid Argument: version must be None or nvmlMemory_v2, not {version!r}")
    devices = _devices()
    with devices.device(handle.index):
        devices.current_stream()  # torch_npu aborts in a backward pass if a device was started without its stream
        free, total = devices.mem_get_info(handle.index)
    return c_nvmlMemory_t(total, free, total - free)


def _not_supported(*args: Any) -> NoReturn:
    """What NVML answers for a device without the sensor, so a monitor is ready for it."""
    raise NVMLError_NotSupported("Not Supported: autopatch's stand-in for pynvml knows counts, names and memory only")


nvmlSystemGetDriverVersion = nvmlSystemGetCudaDriverVersion = nvmlSystemGetNVMLVersion = _not_supported
nvmlDeviceGetUtilizationRates = nvmlDeviceGetTemperature = nvmlDeviceGetFanSpeed = _not_supported
nvmlDeviceGetPowerUsage = nvmlDeviceGetEnforcedPowerLimit = nvmlDeviceGetPowerManagementLimit = _not_supported
nvmlDeviceGetTotalEnergyConsumption = nvmlDeviceGetClockInfo = nvmlDeviceGetCpuAffinity = _not_supported
nvmlDeviceGetComputeRunningProcesses = nvmlDeviceGetGraphicsRunningProcesses = _not_supported
nvmlDeviceGetUUID = nvmlDeviceGetPciInfo = nvmlDeviceGetCudaComputeCapability = _not_supported

import torch

from simulated_npu.npu.devices import current_device, index_of, set_device


class Stream(torch.Stream):
    def __new__(cls, device=None, priority=0, **kwargs):
        if kwargs:
            return super().__new__(cls, **kwargs)
        return super().__new__(cls, torch.device("npu", index_of(device)), priority=priority)

    def wait_event(self, event):
        event.wait(self)

    def record_event(self, event=None):
        event = event or Event()
        event.record(self)
        return event


class Event:
    """It holds a `torch.Event`, whose `elapsed_time` refuses subclasses."""

    def __init__(self, enable_timing=False, blocking=False, interprocess=False):
        self._event = torch.Event("npu", enable_timing=enable_timing, blocking=blocking, interprocess=interprocess)

    def record(self, stream=None):
        self._event.record(stream or current_stream())

    def wait(self, stream=None):
        self._event.wait(stream or current_stream())

    def query(self):
        return self._event.query()

    def elapsed_time(self, end_event):
        return self._event.elapsed_time(end_event._event)

    def synchronize(self):
        self._event.synchronize()


def current_stream(device=None):
    found = torch._C._accelerator_getStream(index_of(device))
    return Stream(stream_id=found.stream_id, device_index=found.device_index, device_type=found.device_type)


def default_stream(device=None):
    found = current_stream(device)
    return Stream(stream_id=0, device_index=found.device_index, device_type=found.device_type)


def set_stream(stream):
    if stream is not None:
        torch._C._accelerator_setStream(stream)


class StreamContext:
    def __init__(self, stream_ctx):
        self.stream = stream_ctx

    def __enter__(self):
        self.previous = current_device(), self.stream and current_stream(self.stream.device)
        set_stream(self.stream)

    def __exit__(self, *args):
        set_stream(self.previous[1])
        set_device(self.previous[0])


def stream(stream):
    return StreamContext(stream)


def is_current_stream_capturing():
    return False

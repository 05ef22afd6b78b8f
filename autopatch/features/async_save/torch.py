import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from autopatch.base import log
from autopatch.compat.torch import BACKGROUND_SAVES
from autopatch.engine.patch import Function, patch, setup
from autopatch.engine.warning_frames import hide_from_warnings
from autopatch.features.async_save import pending, writing
from autopatch.features.async_save.snapshot import Snapshot, Unrecognised

_SAVE_ALIASES = ["torch:save", "torch_npu.utils.serialization:save"]


class _ThisThread(threading.local):
    is_saving = False  # a signal handler that saves meanwhile must keep out of the buffers


_this_thread = _ThisThread()


@patch("torch.serialization:save", aliases=_SAVE_ALIASES, unless=BACKGROUND_SAVES.unmet)
def save_in_background(save: Function, /, obj: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
    """Return from `torch.save` once the tensors are copied, and write the file in a thread.

    Why: the copy takes a fraction of the time of the write, during which the accelerators would be idle.
    """
    place = pending.place_of(f) if isinstance(f, str | os.PathLike) else None
    is_zip = args[2] if len(args) > 2 else kwargs.get("_use_new_zipfile_serialization", True)
    if (
        _this_thread.is_saving
        or not place
        or not is_zip
        or not isinstance(path := os.fspath(f), str)
        or path.endswith("/")
    ):
        pending.wait(pending.is_inside, f)
        return save(obj, f, *args, **kwargs)

    _this_thread.is_saving = True
    try:
        with Snapshot() as snapshot:
            if is_taken := _fill(snapshot, partial(save, obj, snapshot, *args, **kwargs)):
                writing.finish(snapshot, path, place)
        if not is_taken:
            pending.wait_quietly(place)
            save(obj, f, *args, **kwargs)
    finally:
        _this_thread.is_saving = False
    pending.raise_earlier_failure()  # only now, so that this checkpoint is not lost with it
    return None


@patch("torch.serialization:save", aliases=_SAVE_ALIASES, unless=BACKGROUND_SAVES.met)
def report_foreground_save(save: Function, /, obj: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
    """Say that this version of torch cannot save in the background.

    Why: the program would stall at each checkpoint, and nobody would know the cause.
    """
    result = save(obj, f, *args, **kwargs)
    if isinstance(f, str | os.PathLike):
        BACKGROUND_SAVES.check()  # only now, so that strict mode does not cost the checkpoint
    return result


@hide_from_warnings
def _fill(snapshot: Snapshot, save: Callable[[], object]) -> bool:
    """False if this torch does something that the snapshot does not know."""
    try:
        save()
    except Unrecognised as cause:
        reason = str(cause)
    except AttributeError as cause:
        if cause.obj is not snapshot:
            raise
        reason = f"needs `{cause.name}` of its zip writer"
    else:
        return True
    log.warning(f"async-save writes before torch.save returns, because this torch {reason}")
    return False


@patch(
    "torch.serialization:_open_zipfile_writer",
    aliases=["torch_npu.utils.serialization:_open_zipfile_writer"],
    unless=BACKGROUND_SAVES.unmet,
)
def write_to_snapshot(original: Function, /, name_or_buffer: Any) -> Any:
    """Let torch's own serializer write into a snapshot.

    Why: that keeps views, shared storages, subclasses and plain objects exactly as torch saves them.
    """
    return contextlib.nullcontext(name_or_buffer) if type(name_or_buffer) is Snapshot else original(name_or_buffer)


@patch("torch.serialization:load", aliases=["torch:load", "torch_npu.utils.serialization:load"])
def wait_to_load(load: Function, /, f: Any, *args: Any, **kwargs: Any) -> Any:
    """Wait for a checkpoint's write before it is loaded.

    Why: a remote one is fetched without being opened.
    """
    pending.wait(pending.is_inside, f)
    return load(f, *args, **kwargs)


@patch(
    "torch.distributed.distributed_c10d:barrier",
    "torch.distributed.distributed_c10d:monitored_barrier",
    aliases=[
        "torch.distributed:barrier",
        "torch.distributed:monitored_barrier",
        "torch.distributed:ProcessGroup.barrier",
    ],
)
def wait_at_barrier(barrier: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Wait for the write before a distributed barrier.

    Why: after it, the other ranks read what this one has saved.
    """
    pending.wait()
    return barrier(*args, **kwargs)


@setup("torch")
def finish_when_disabled() -> Iterator[None]:
    """Wait for the write when the feature is turned off.

    Why: nothing would wait for it afterwards.
    """
    yield
    pending.wait_quietly()

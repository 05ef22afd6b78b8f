"""wandb's service is a native program that writes the run's files. It gets a local folder, which we send on."""

import contextlib
import glob
import os
import shutil
import time
from typing import Any

import wandb

from autopatch.base import forks, shutdown
from autopatch.compat.wandb import folder_maker, set_root, tries_no_root
from autopatch.engine.patch import Function, patch
from autopatch.storage import fs
from autopatch.storage.fs.synced_folders import SyncedFolder
from autopatch.storage.location import locate_bucket, locate_url

_LOGS = (".wandb", ".log")
_CLOSING_SECONDS = 60

_synced: dict[str, SyncedFolder] = {}  # by the URL of a `wandb` folder
_unfinished: dict[str, tuple[Any, SyncedFolder]] = {}  # by a run's local folder


@patch("wandb.sdk.wandb_init:try_create_root_dir", unless=tries_no_root)
def wandb_root(original: Function, /, settings: Any) -> Any:
    """Raise if wandb's folder is in a bucket that cannot be reached.

    Why: it would put the run in a temporary folder.
    """
    if locate_bucket(settings.root_dir):
        os.makedirs(settings.root_dir, exist_ok=True)
    return original(settings)


@patch(folder_maker())
def wandb_folder(make_folders: Function, self: Any, /, settings: Any) -> Any:
    """Give a run a local folder in place of a remote one, and upload its files as they change.

    Why: wandb's native service would write them to a local folder such as `s3:`, or nowhere.
    """
    name = ".wandb" if os.path.basename(settings.wandb_dir.rstrip("/")) == ".wandb" else "wandb"
    if remote := locate_bucket(os.path.join(os.path.expanduser(settings.root_dir), name)):
        fs.tree.make_folders(remote)
        if remote.url not in _synced:
            _synced[remote.url] = SyncedFolder(remote, name, _LOGS)
            shutdown.at_exit(_finish_at_exit, order=-1)
        synced = _synced[remote.url]
        synced.fetch(os.path.basename(settings.resume_fname))  # wandb deletes it when a run succeeds
        set_root(settings, synced.parent)
    return make_folders(self, settings)


@patch("wandb.sdk.wandb_init:_WandbInit.init")
def wandb_start(start: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Upload the beginning of a remote run before `wandb.init` returns.

    Why: from then on its files are in the spool, where a kill cannot lose them.
    """
    run = start(*args, **kwargs)
    for synced in _synced.values():
        if run is not None and run._settings.root_dir == synced.parent:
            _unfinished[run._settings.sync_dir] = run, synced
            synced.send()
            remote = synced.remote.child(os.path.basename(run._settings.sync_dir))
            wandb.termlog(f"That folder lasts until exit. The run is kept in {remote.url}")
    return run


@patch("wandb.sdk.wandb_run:Run._finish")
def wandb_finish(finish: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Upload the rest of a remote run before `finish` returns.

    Why: the program may go on to read, move or sync it.
    """
    try:
        return finish(self, *args, **kwargs)
    finally:
        if folder := next((folder for folder, (run, _) in _unfinished.items() if run is self), None):
            _, synced = _unfinished[folder]
            deadline = time.monotonic() + _CLOSING_SECONDS
            while _is_open(self._settings.sync_file) and time.monotonic() < deadline:  # wandb does not wait for that
                time.sleep(0.05)
            synced.send(at_rest=True)
            synced.let_go(folder)
            _send_links(folder, synced)
            del _unfinished[folder]


@patch("wandb.sdk.wandb_run:Run.save")
def wandb_save(save: Function, self: Any, /, glob_str: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Let `wandb.save` take remote files. A run on a disk gets copies of them.

    Why: it passes over a name that starts with `s3://`, and its service cannot follow a link to a bucket.
    """
    is_url = locate_url(glob_str) and locate_bucket(glob_str)
    saved = save(self, os.path.abspath(glob_str) if is_url else glob_str, *args, **kwargs)
    if isinstance(saved, list) and locate_bucket(glob_str) and self._settings.sync_dir not in _unfinished:
        for link in filter(os.path.islink, saved):
            source = os.readlink(link)
            os.remove(link)
            (shutil.copytree if os.path.isdir(source) else shutil.copyfile)(source, link)
    return saved


def _is_open(path: str) -> bool:
    """In any process that Linux lets us see."""
    path = os.path.realpath(path)
    for descriptor in glob.iglob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if os.readlink(descriptor) == path:
                return True
    return False


def _send_links(folder: str, synced: SyncedFolder) -> None:
    """`wandb.save` only makes links. What they lead to is copied, because no other node could follow them."""
    for parent, folders, files in os.walk(folder):
        for link in filter(os.path.islink, (os.path.join(parent, name) for name in (*folders, *files))):
            source = os.path.join(parent, os.readlink(link))
            target = synced.remote.child(os.path.relpath(link, synced.path)).url
            if os.path.isdir(source):
                shutil.copytree(source, target, dirs_exist_ok=True)
            elif os.path.exists(source):
                shutil.copyfile(source, target)
    for entry in list(os.scandir(synced.path)):  # `latest-run` and its like stay links
        if entry.is_symlink() and os.path.join(synced.path, os.readlink(entry)).startswith(folder):
            target = synced.remote.child(entry.name).url
            with contextlib.suppress(FileNotFoundError):
                os.remove(target)
            with contextlib.suppress(FileExistsError):  # another rank has just linked its own run
                os.symlink(os.readlink(entry), target)


def _finish_at_exit() -> None:
    """wandb's own exit handler has stopped the service, unless that is a parent's or the exit was abrupt."""
    with contextlib.ExitStack() as steps:  # each is tried, the last first
        for synced in _synced.values():
            steps.callback(synced.close)
        for folder, (run, synced) in _unfinished.items():
            if _is_open(run._settings.sync_file):
                steps.callback(run.finish)
            else:
                steps.callback(_send_links, folder, synced)
    _synced.clear()
    _unfinished.clear()


def _after_fork() -> None:
    for synced in _synced.values():
        synced.disown()
    _synced.clear()
    _unfinished.clear()


forks.in_child(_after_fork)

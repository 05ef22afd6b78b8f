"""Direct calls of huggingface_hub. The test fills the bucket."""

import os
import shutil
from pathlib import Path

import pytest
from huggingface_hub import (
    HfApi,
    HfFileSystem,
    file_exists,
    hf_hub_download,
    list_repo_files,
    model_info,
    snapshot_download,
    try_to_load_from_cache,
)
from huggingface_hub.utils import EntryNotFoundError

ROOT = os.environ["AUTOPATCH_PETREL_HUB"] = os.environ["ROOT"]
FILES = ["config.json", "text/vocab.txt", "weights.bin"]


def read(path):
    return Path(path).read_text()


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


def check_files():
    assert read(hf_hub_download("org/name", "config.json")) == "config.json"
    assert read(hf_hub_download(repo_id="org/name", filename="vocab.txt", subfolder="text")) == "text/vocab.txt"
    assert read(hf_hub_download("org/name", "config.json", revision="refs/pr/1", local_files_only=True)) == "other"
    assert read(hf_hub_download(f"{ROOT}/org/name", "config.json")) == "config.json"
    assert read(try_to_load_from_cache("org/name", "config.json")) == "config.json"
    assert not isinstance(try_to_load_from_cache("org/name", "absent"), str | None)
    for name in ("absent", "text", "../name@refs--pr--1/config.json"):
        with pytest.raises(EntryNotFoundError, match="org/name has no"):
            hf_hub_download("org/name", name)


def check_snapshots():
    assert read(os.path.join(snapshot_download("org/name"), "text", "vocab.txt")) == "text/vocab.txt"
    folder = snapshot_download("org/name", local_dir="org/name", allow_patterns="*.json")
    assert (folder, os.listdir(folder)) == (os.path.realpath("org/name"), ["config.json"])
    snapshot_download("org/name", local_dir=Path("org/name"), ignore_patterns=["*.bin"])
    assert names_in(folder) == FILES[:2]
    shutil.rmtree("org")
    assert names_in(snapshot_download("org/name", local_dir=f"{ROOT}/copy")) == FILES


def check_downloads_are_the_caller_s_to_destroy():
    shutil.move(os.path.realpath(hf_hub_download("org/name", "weights.bin")), "moved")
    os.remove("moved")
    os.remove(try_to_load_from_cache("org/name", "text/vocab.txt"))
    Path(snapshot_download("org/name"), "config.json").write_text("edited")
    shutil.rmtree(snapshot_download("org/name", cache_dir="cache"))
    shutil.rmtree("cache")
    assert [read(f"{ROOT}/org/name/{name}") for name in FILES] == FILES


def check_a_local_copy_is_made_again_only_if_it_differs():
    def download(**options):
        return Path(hf_hub_download("org/name", "config.json", local_dir="here", **options))

    first = download().stat().st_ino
    assert download().stat().st_ino == first != download(force_download=True).stat().st_ino
    Path(ROOT, "org/name/config.json").write_text("CONFIG.JSON")
    assert read(download()) == "CONFIG.JSON" and os.listdir("here") == ["config.json"]
    shutil.rmtree("here")


def check_questions():
    api = HfApi()
    assert list_repo_files("org/name") == api.list_repo_files(repo_id="org/name") == FILES
    assert file_exists("org/name", "text/vocab.txt") and not api.file_exists("org/name", filename="absent")
    assert api.repo_exists("org/name")
    assert [each.path for each in api.list_repo_tree("org/name")] == ["config.json", "text", "weights.bin"]
    info = api.repo_info("org/name", files_metadata=True)
    assert [(each.rfilename, each.size) for each in info.siblings] == [(name, len(name)) for name in FILES]


def check_a_commit_names_its_revision_and_follows_the_files():
    commit = model_info("org/name", revision="refs/pr/1").sha
    assert read(hf_hub_download("org/name", "config.json", revision=commit)) == "other"
    before = model_info("org/name").sha
    assert before == model_info("org/name").sha != commit
    Path(ROOT, "org/name/weights.bin").write_text("new")
    assert model_info("org/name").sha != before


def check_the_file_system():
    files = HfFileSystem()
    assert files.glob("org/name/*.json") == ["org/name/config.json"]
    assert files.read_text("org/name/text/vocab.txt") == "text/vocab.txt"
    files.get_file("org/name/weights.bin", "copy")
    assert read("copy") == "weights.bin"
    os.remove("copy")


def misses():
    for options in ({"revision": "v2"}, {"repo_type": "dataset"}):
        with pytest.raises(OSError):
            hf_hub_download("org/name", "config.json", **options)

"""What is measured. Each case takes a client and returns a `Cost`, having compared the result."""

import functools
import io
import os
import warnings

import safetensors
import safetensors.torch
import torch
from torch.utils.data import DataLoader
from transformers import AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM

from benchmarks.transfers.measuring import checksum, measure

TENSOR = 8 * 2**20
SIZE = 64 * TENSOR
SMALL_FILES = 600
expected = {}


def make_state(size=SIZE):
    return {f"t{n}": torch.arange(n, n + TENSOR // 4, dtype=torch.int32) for n in range(size // TENSOR)}


def import_everything(folder):
    """transformers imports for seconds at its first load, which no contestant should pay for."""
    config = LlamaConfig(vocab_size=8, hidden_size=64, intermediate_size=8, num_hidden_layers=1)
    LlamaForCausalLM(config).save_pretrained(folder)
    AutoModelForCausalLM.from_pretrained(folder)


def fill(bucket, folder):
    """Returns the checksums."""
    state = make_state()
    torch.save(state, folder / "state.pt")
    safetensors.torch.save_file(state, folder / "state.safetensors")
    safetensors.torch.save_file({"a": torch.ones(2)}, folder / "tiny.safetensors")
    (folder / "tiny").write_bytes(b"tiny")
    config = LlamaConfig(vocab_size=1000, hidden_size=1024, intermediate_size=4096, num_hidden_layers=8)
    model = LlamaForCausalLM(config)
    model.save_pretrained(folder / "model", max_shard_size="70MB")
    for path in [each for each in folder.rglob("*") if each.is_file()]:
        bucket.client.upload_file(str(path), bucket.name, str(path.relative_to(folder)))
        path.unlink()
    for number in range(SMALL_FILES):
        bucket.put(f"small/{number}", _small_file(number))
    return {"state": checksum(state), "model": checksum(model.state_dict())}


def _small_file(number):
    return b"%04d" % number * 1024


def _compared(action, what="state"):
    found, cost = measure(lambda: checksum(action()))
    assert found == expected[what]
    return cost


def load(client):
    return _compared(lambda: client.load("state.pt"))


def load_safetensors(client):
    return _compared(lambda: client.load_safetensors("state.safetensors"))


def from_pretrained(client):
    return _compared(lambda: client.from_pretrained(AutoModelForCausalLM, "model").state_dict(), "model")


def save(client, size=SIZE):
    state = make_state(size)
    return measure(lambda: client.save(state, "saved.pt"))[1]


def check_saved(bucket):
    assert checksum(torch.load(io.BytesIO(bucket.get("saved.pt")))) == expected["state"]
    bucket.client.delete_object(Bucket=bucket.name, Key="saved.pt")


def load_saved(client, size):
    found, cost = measure(lambda: checksum(client.load("saved.pt")), warmed=2 * size)
    assert found == checksum(make_state(size))
    return cost


def stall(client, to_disk, later):
    """How long the call holds up the program: at the first save, or at a `later` one."""
    state = make_state()
    path = client.scratch / "saved.pt" if to_disk else client.url("saved.pt")
    if later:
        torch.save(state, path)
        os.stat(path)
    cost = measure(lambda: torch.save(state, path))[1]
    assert checksum(torch.load(path)) == expected["state"]
    return cost


class _SmallFiles:
    def __init__(self, client):
        self.read = client.read

    def __len__(self):
        return SMALL_FILES

    def __getitem__(self, number):
        return self.read(f"small/{number}") == _small_file(number)


def small_files(client):
    warnings.filterwarnings("ignore", "This DataLoader will create")  # they wait for the link, not for a core
    loader = DataLoader(
        _SmallFiles(client), batch_size=25, num_workers=8, collate_fn=all, multiprocessing_context="fork"
    )
    right, cost = measure(functools.partial(list, loader))
    assert all(right)
    return cost


def one_tensor(client, index):
    """Returns the bytes that were asked for."""
    with safetensors.safe_open(client.url("state.safetensors"), "pt") as file:
        part = file.get_tensor("t30") if index is None else file.get_slice("t30")[index]
        assert torch.equal(part, make_state(31 * TENSOR)["t30"][index or slice(None)])
        return part.nbytes

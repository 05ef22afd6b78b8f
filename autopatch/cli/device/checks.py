"""Ordinary CUDA code, with its results compared against the CPU's. A docstring is what `doctor` shows for a pass."""

import copy
import math
import pickletools
import zipfile
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from autopatch.compat.torch import grad_scaler

CHECKS: dict[str, Callable[[], None]] = {}

# Accelerators may compute float32 products at lower precision, as a GPU does with TF32.
_FLOAT32 = 5e-3
_HALF = 5e-2


class WrongResult(Exception):
    pass


def _check(function: Callable[[], None]) -> Callable[[], None]:
    CHECKS[function.__name__.replace("_", " ")] = function
    return function


def _expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise WrongResult(otherwise)


def _compare(what: str, found: Any, on_cpu: Any, tolerance: float = 0.0) -> None:
    """`tolerance` is relative to the largest value."""
    _expect(found.shape == on_cpu.shape, f"{what} has shape {list(found.shape)}, not {list(on_cpu.shape)}")
    error = (found.detach().cpu().double() - on_cpu.detach().double()).abs().max().item()
    allowed = tolerance * on_cpu.abs().max().item()
    _expect(error <= allowed, f"{what} differs from the CPU's by {error:.3g}, where {allowed:.3g} is allowed")


def _sample(*shape: int) -> Any:
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def _compare_both_passes(reference: Any, x: Any) -> None:
    model = copy.deepcopy(reference).cuda()
    found, on_cpu = model(x.cuda()), reference(x)
    _compare("the output", found, on_cpu, _FLOAT32)
    weights = _sample(*on_cpu.shape)
    found.backward(weights.cuda())
    on_cpu.backward(weights)
    _compare("the gradient", next(model.parameters()).grad, next(reference.parameters()).grad, _FLOAT32)


def _train(model: Any, device: str, is_mixed: bool = False) -> Any:
    x, y = _sample(32, 16).to(device), _sample(32, 4).to(device)
    optimizer = torch.optim.AdamW(model.to(device).parameters(), lr=0.02)
    scaler = grad_scaler(init_scale=256.0, enabled=is_mixed)
    losses = []
    for _ in range(8):
        optimizer.zero_grad()
        with torch.autocast(device, enabled=is_mixed):
            loss = (model(x).float() - y).square().mean()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    return torch.tensor(losses)


def _compare_training(is_mixed: bool, tolerance: float) -> None:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 4))
    _compare("the loss", _train(copy.deepcopy(model), "cuda", is_mixed), _train(model, "cpu"), tolerance)


@_check
def copies() -> None:
    """tensors of five types reach every device and come back unchanged"""
    for index in range(torch.cuda.device_count()):
        for dtype in (torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.bool):
            x = (_sample(64) * 9).to(dtype)
            _compare(f"{dtype} on device {index}", x.cuda(index).cpu().float(), x.float())


@_check
def factories() -> None:
    """tensors made with device="cuda" hold the same values as on the CPU"""
    _compare("arange", torch.arange(9, device="cuda"), torch.arange(9))
    _compare("full", torch.full((3,), 2.5, device=torch.device("cuda:0")), torch.full((3,), 2.5))
    with torch.device("cuda"):
        x = torch.ones(3)
    _expect(x.is_cuda and x.device == torch.empty(1).cuda().device, f'under torch.device("cuda") it is on {x.device}')


@_check
def matrix_product() -> None:
    """a matrix product matches the CPU's"""
    a, b = _sample(64, 128), _sample(128, 32)
    _compare("the product", a.cuda() @ b.cuda(), a @ b, _FLOAT32)


@_check
def convolution() -> None:
    """a convolution with batch norm matches the CPU, forward and backward"""
    torch.manual_seed(0)
    _compare_both_passes(nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)), _sample(4, 3, 12, 12))


@_check
def transformer() -> None:
    """a transformer layer matches the CPU, forward and backward"""
    torch.manual_seed(0)
    _compare_both_passes(nn.TransformerEncoderLayer(64, 2, 64, dropout=0.0, activation="gelu"), _sample(16, 2, 64))


@_check
def training() -> None:
    """eight steps of AdamW give the CPU's losses"""
    _compare_training(False, _FLOAT32)


@_check
def autocast() -> None:
    """autocast computes in float16, close to the CPU's float32"""
    x, weight = _sample(8, 32), _sample(16, 32)
    with torch.autocast("cuda"):
        found = nn.functional.linear(x.cuda(), weight.cuda())
    _expect(found.dtype == torch.float16, f"the result is {found.dtype}")
    _compare("the result", found, nn.functional.linear(x, weight), _HALF)


@_check
def loss_scaling() -> None:
    """training with GradScaler follows the CPU's losses, and a step that overflows is skipped"""
    _compare_training(True, _HALF)
    weight, scaler = nn.Parameter(torch.ones(2).cuda()), grad_scaler()
    scaler.scale((weight * math.inf).sum()).backward()
    scaler.step(torch.optim.SGD([weight], lr=1.0))
    _compare("the weight after an overflow", weight, torch.ones(2))


@_check
def random_numbers() -> None:
    """a seed and a saved state each repeat the numbers"""
    torch.cuda.manual_seed_all(1)
    first, state, second = torch.rand(64, device="cuda"), torch.cuda.get_rng_state(), torch.rand(64, device="cuda")
    _expect(first.tolist() != second.tolist(), "two draws gave the same numbers")
    torch.cuda.set_rng_state(state)
    _expect(torch.rand(64, device="cuda").tolist() == second.tolist(), "a restored state gave other numbers")
    torch.cuda.manual_seed_all(1)
    _expect(torch.rand(64, device="cuda").tolist() == first.tolist(), "the same seed gave other numbers")


@_check
def streams() -> None:
    """work on a second stream, from pinned memory and awaited through an event, matches the CPU"""
    x, done = _sample(256, 256).pin_memory(), torch.cuda.Event()
    with torch.cuda.stream(torch.cuda.Stream()):
        moved = x.cuda(non_blocking=True)
        product = moved @ moved
        done.record()
    torch.cuda.current_stream().wait_event(done)
    _compare("the product", product, x @ x, _FLOAT32)


@_check
def memory() -> None:
    """the memory figures account for a 16 MiB tensor"""
    x = torch.zeros(1 << 22, device="cuda")
    allocated, (free, total) = torch.cuda.memory_allocated(), torch.cuda.mem_get_info()
    _expect(x.nbytes <= allocated <= total and free <= total, f"{allocated} allocated and {free} free of {total} bytes")


@_check
def checkpoint() -> None:
    """a checkpoint loads onto the device and onto the CPU, and needs no torch_npu"""
    x = _sample(8, 8)
    torch.save({"x": x.cuda()}, "checkpoint.pt")
    for location in ("cuda", "cpu"):
        loaded = torch.load("checkpoint.pt", map_location=location, weights_only=True)["x"]
        _expect(loaded.device == x.to(location).device, f"map_location={location!r} gave {loaded.device}")
        _compare("the loaded tensor", loaded, x)
    with zipfile.ZipFile("checkpoint.pt") as archive:
        pickled = archive.read(next(name for name in archive.namelist() if name.endswith("data.pkl")))
    needs = [argument for _, argument, _ in pickletools.genops(pickled) if "torch_npu" in str(argument)]
    _expect(not needs, f"stock torch cannot load it, because it names {needs}")


@_check
def collective() -> None:
    """a process group of one rank that asks for nccl does an all-reduce, of float64 too"""
    distributed, x = torch.distributed, _sample(16)
    distributed.init_process_group("nccl", store=distributed.FileStore("store", 1), rank=0, world_size=1)
    distributed.all_reduce(total := x.clone().cuda())
    _compare("the sum", total, x)
    distributed.all_reduce(count := torch.tensor([2**24 + 1], dtype=torch.float64, device="cuda"))
    _expect(count.item() == 2**24 + 1, f"a float64 count of {2**24 + 1} became {count.item()}")
    distributed.destroy_process_group()

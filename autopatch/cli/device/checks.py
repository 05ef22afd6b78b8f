"""Ordinary CUDA code, with its results compared against the CPU's."""

import copy
import math
import pickletools
import zipfile
from typing import Any

import torch
from torch import nn

from autopatch.cli.device.expectations import FLOAT32, HALF, check, compare, expect, sample
from autopatch.compat.torch import grad_scaler


def _compare_both_passes(reference: Any, x: Any) -> None:
    model = copy.deepcopy(reference).cuda()
    found, on_cpu = model(x.cuda()), reference(x)
    compare("the output", found, on_cpu, FLOAT32)
    weights = sample(*on_cpu.shape)
    found.backward(weights.cuda())
    on_cpu.backward(weights)
    compare("the gradient", next(model.parameters()).grad, next(reference.parameters()).grad, FLOAT32)


def _train(model: Any, device: str, is_mixed: bool = False) -> Any:
    x, y = sample(32, 16).to(device), sample(32, 4).to(device)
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
    compare("the loss", _train(copy.deepcopy(model), "cuda", is_mixed), _train(model, "cpu"), tolerance)


@check
def copies() -> None:
    """tensors of five types reach every device and come back unchanged"""
    for index in range(torch.cuda.device_count()):
        for dtype in (torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.bool):
            x = (sample(64) * 9).to(dtype)
            compare(f"{dtype} on device {index}", x.cuda(index).cpu().float(), x.float())


@check
def factories() -> None:
    """tensors made with device="cuda" hold the same values as on the CPU"""
    compare("arange", torch.arange(9, device="cuda"), torch.arange(9))
    compare("full", torch.full((3,), 2.5, device=torch.device("cuda:0")), torch.full((3,), 2.5))
    with torch.device("cuda"):
        x = torch.ones(3)
    expect(x.is_cuda and x.device == torch.empty(1).cuda().device, f'under torch.device("cuda") it is on {x.device}')


@check
def matrix_product() -> None:
    """a matrix product matches the CPU's"""
    a, b = sample(64, 128), sample(128, 32)
    compare("the product", a.cuda() @ b.cuda(), a @ b, FLOAT32)


@check
def convolution() -> None:
    """a convolution with batch norm matches the CPU, forward and backward"""
    torch.manual_seed(0)
    _compare_both_passes(nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)), sample(4, 3, 12, 12))


@check
def transformer() -> None:
    """a transformer layer matches the CPU, forward and backward"""
    torch.manual_seed(0)
    _compare_both_passes(nn.TransformerEncoderLayer(64, 2, 64, dropout=0.0, activation="gelu"), sample(16, 2, 64))


@check
def training() -> None:
    """eight steps of AdamW give the CPU's losses"""
    _compare_training(False, FLOAT32)


@check
def autocast() -> None:
    """autocast computes in float16, close to the CPU's float32"""
    x, weight = sample(8, 32), sample(16, 32)
    with torch.autocast("cuda"):
        found = nn.functional.linear(x.cuda(), weight.cuda())
    expect(found.dtype == torch.float16, f"the result is {found.dtype}")
    compare("the result", found, nn.functional.linear(x, weight), HALF)


@check
def loss_scaling() -> None:
    """training with GradScaler follows the CPU's losses, and a step that overflows is skipped"""
    _compare_training(True, HALF)
    weight, scaler = nn.Parameter(torch.ones(2).cuda()), grad_scaler()
    scaler.scale((weight * math.inf).sum()).backward()
    scaler.step(torch.optim.SGD([weight], lr=1.0))
    compare("the weight after an overflow", weight, torch.ones(2))


@check
def random_numbers() -> None:
    """a seed and a saved state each repeat the numbers"""
    torch.cuda.manual_seed_all(1)
    first, state, second = torch.rand(64, device="cuda"), torch.cuda.get_rng_state(), torch.rand(64, device="cuda")
    expect(first.tolist() != second.tolist(), "two draws gave the same numbers")
    torch.cuda.set_rng_state(state)
    expect(torch.rand(64, device="cuda").tolist() == second.tolist(), "a restored state gave other numbers")
    torch.cuda.manual_seed_all(1)
    expect(torch.rand(64, device="cuda").tolist() == first.tolist(), "the same seed gave other numbers")


@check
def streams() -> None:
    """work on a second stream, from pinned memory and awaited through an event, matches the CPU"""
    x, done = sample(256, 256).pin_memory(), torch.cuda.Event()
    with torch.cuda.stream(torch.cuda.Stream()):
        moved = x.cuda(non_blocking=True)
        product = moved @ moved
        done.record()
    torch.cuda.current_stream().wait_event(done)
    compare("the product", product, x @ x, FLOAT32)


@check
def memory() -> None:
    """the memory figures account for a 16 MiB tensor"""
    x = torch.zeros(1 << 22, device="cuda")
    allocated, (free, total) = torch.cuda.memory_allocated(), torch.cuda.mem_get_info()
    expect(x.nbytes <= allocated <= total and free <= total, f"{allocated} allocated and {free} free of {total} bytes")


@check
def checkpoint() -> None:
    """a checkpoint loads onto the device and onto the CPU, and needs no torch_npu"""
    x = sample(8, 8)
    torch.save({"x": x.cuda()}, "checkpoint.pt")
    for location in ("cuda", "cpu"):
        loaded = torch.load("checkpoint.pt", map_location=location, weights_only=True)["x"]
        expect(loaded.device == x.to(location).device, f"map_location={location!r} gave {loaded.device}")
        compare("the loaded tensor", loaded, x)
    with zipfile.ZipFile("checkpoint.pt") as archive:
        pickled = archive.read(next(name for name in archive.namelist() if name.endswith("data.pkl")))
    needs = [argument for _, argument, _ in pickletools.genops(pickled) if "torch_npu" in str(argument)]
    expect(not needs, f"stock torch cannot load it, because it names {needs}")


@check
def collective() -> None:
    """a process group of one rank that asks for nccl does an all-reduce, of float64 too"""
    distributed, x = torch.distributed, sample(16)
    distributed.init_process_group("nccl", store=distributed.FileStore("store", 1), rank=0, world_size=1)
    distributed.all_reduce(total := x.clone().cuda())
    compare("the sum", total, x)
    distributed.all_reduce(count := torch.tensor([2**24 + 1], dtype=torch.float64, device="cuda"))
    expect(count.item() == 2**24 + 1, f"a float64 count of {2**24 + 1} became {count.item()}")
    distributed.destroy_process_group()

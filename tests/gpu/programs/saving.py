"""`async-save` of CUDA tensors. Each file is compared with the one that torch writes with the feature off."""

import filecmp
import os
import threading

import torch
from held import LARGE, hold_writes
from torch.utils.serialization import config

import autopatch

go = hold_writes(60)


def compare(state, change, before=lambda: None):
    """`before` queues work that the save must see, and `change` spoils the state before the write has begun."""
    for folder in ("stock", "ours"):
        os.makedirs(folder, exist_ok=True)
    autopatch.disable("async-save")
    before()
    torch.save(state, "stock/a.pt")
    autopatch.enable("async-save")
    go.clear()
    before()
    torch.save(state, "ours/a.pt")
    assert "autopatch-save" in [each.name for each in threading.enumerate()]
    change()
    torch.cuda.synchronize()
    go.set()
    loaded = torch.load("ours/a.pt")
    assert filecmp.cmp("stock/a.pt", "ours/a.pt", shallow=False)
    filecmp.clear_cache()
    return loaded


def check_views_types_and_devices():
    for pinned in (False, True):
        weight = torch.randn(LARGE, device="cuda")
        state = {"small first": weight[:3].clone(), "weight": weight, "view": weight[7:99:3], "empty": weight.new(0)}
        state |= {str(each): weight.to(each) for each in (torch.bfloat16, torch.float16, torch.float8_e4m3fn)}
        state |= {"host": weight.cpu(), "pinned": weight.cpu().pin_memory(), "sparse": weight[:9].to_sparse()}
        with config.patch({"save.use_pinned_memory_for_d2h": pinned}):
            loaded = compare(state, lambda state=state: [each.zero_() for each in state.values()])
        assert all((loaded[name].device, loaded[name].dtype) == (x.device, x.dtype) for name, x in state.items())
        assert loaded["view"].data_ptr() == loaded["weight"][7:].data_ptr() and loaded["weight"].any()


def check_kernels_that_are_still_queued():
    x, main, side = torch.zeros(LARGE, device="cuda"), torch.cuda.current_stream(), torch.cuda.Stream()
    for working, saving in ((main, main), (side, side), (side, main)):

        def fill_late(working=working, saving=saving):
            x.zero_()
            torch.cuda.synchronize()
            with torch.cuda.stream(working):
                torch.cuda._sleep(10**9)
                x.fill_(1)
            saving.wait_stream(working)
            assert not working.query()

        with torch.cuda.stream(saving):
            assert compare(x, x.zero_, fill_late).all()


def check_an_optimizer_that_steps_on():
    model = torch.nn.Linear(2048, 2048, device="cuda", dtype=torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    model(torch.ones_like(model.bias)).sum().backward()
    optimizer.step()
    for steps in (1, 2, 3):  # the later snapshots reuse the buffers
        _, loaded = compare([model.state_dict(), optimizer.state_dict()], optimizer.step)
        assert loaded["state"][0]["step"] == steps and loaded["state"][0]["exp_avg"].is_cuda

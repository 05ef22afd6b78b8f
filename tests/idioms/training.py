"""Training"""

import copy
from concurrent.futures import ThreadPoolExecutor

import torch
from support import check
from torch import nn
from torch.utils.checkpoint import checkpoint


def _linear():
    return nn.functional.linear(torch.ones(1, 2).cuda(), torch.ones(1, 2).cuda())


def _scaled_steps(scaler):
    """One good step, and one whose gradient overflows and which must be skipped."""
    weight = nn.Parameter(torch.ones(1).cuda())
    optimizer = torch.optim.SGD([weight], lr=0.25)
    for factor in (2.0, float("inf")):
        optimizer.zero_grad()
        scaler.scale((weight * factor).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    check(weight, [0.5])
    assert scaler.get_scale() == 32768


def _doubling(forward_decorator, backward_decorator):
    class Double(torch.autograd.Function):
        @staticmethod
        @forward_decorator
        def forward(context, x):
            return x * 2

        @staticmethod
        @backward_decorator
        def backward(context, grad):
            return grad * torch.full((1,), 2.0, device="cuda")

    x = torch.ones(1, dtype=torch.float16).cuda().requires_grad_()
    with torch.autocast("cuda"):
        y = Double.apply(x)
    y.sum().backward()
    check(x.grad, [2])
    return y


def autocast_default():
    """`torch.autocast("cuda")` computes in float16"""
    with torch.autocast("cuda"):
        check(_linear(), [[2]], dtype=torch.float16)


def autocast_bfloat16():
    """`torch.amp.autocast(device_type="cuda", dtype=torch.bfloat16)`"""
    with torch.amp.autocast(device_type="cuda", dtype=torch.bfloat16):
        check(_linear(), [[2]], dtype=torch.bfloat16)


def autocast_legacy():
    """`torch.cuda.amp.autocast()`, and `enabled=False` inside it"""
    with torch.cuda.amp.autocast():
        check(_linear(), dtype=torch.float16)
        with torch.cuda.amp.autocast(enabled=False):
            check(_linear(), dtype=torch.float32)


def autocast_queries():
    """`is_autocast_enabled()` and `get_autocast_dtype("cuda")`"""
    with torch.autocast("cuda", torch.bfloat16):
        assert torch.is_autocast_enabled() and torch.is_autocast_enabled("cuda")
        assert torch.get_autocast_dtype("cuda") == torch.bfloat16
    assert not torch.is_autocast_enabled()


def scaler():
    """`torch.amp.GradScaler("cuda")` skips an overflow"""
    _scaled_steps(torch.amp.GradScaler("cuda"))


def scaler_without_device():
    """`torch.amp.GradScaler()`"""
    _scaled_steps(torch.amp.GradScaler())


def scaler_legacy():
    """`torch.cuda.amp.GradScaler()`"""
    _scaled_steps(torch.cuda.amp.GradScaler())


def custom_fwd():
    """`torch.amp.custom_fwd(device_type="cuda", cast_inputs=...)`"""
    forward = torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
    check(_doubling(forward, torch.amp.custom_bwd(device_type="cuda")), [2], dtype=torch.float32)


def custom_fwd_legacy():
    """`torch.cuda.amp.custom_fwd(cast_inputs=...)`"""
    forward = torch.cuda.amp.custom_fwd(cast_inputs=torch.float32)
    check(_doubling(forward, torch.cuda.amp.custom_bwd), [2], dtype=torch.float32)


def custom_backward():
    """`device="cuda"` inside a custom backward function"""
    check(_doubling(lambda f: f, lambda f: f), [2])


def fused_optimizer():
    """`AdamW(fused=True)` steps as on the CPU"""
    reference = nn.Linear(2, 1)
    model = copy.deepcopy(reference).cuda()
    for each, fused in ((reference, False), (model, True)):
        each(torch.ones(2, device=each.weight.device)).sum().backward()
        torch.optim.AdamW(each.parameters(), lr=0.1, fused=fused).step()
    check(model.weight, reference.weight)


def activation_checkpointing():
    """`device="cuda"` and dropout under activation checkpointing"""
    for reentrant in (False, True):
        x = torch.ones(32, device="cuda", requires_grad=True)
        y = checkpoint(lambda x: torch.dropout(x, 0.5, True) * torch.ones(1, device="cuda"), x, use_reentrant=reentrant)
        y.sum().backward()
        check(x.grad, y.cpu())


def thread():
    """`.to("cuda")` in another thread"""
    with ThreadPoolExecutor() as pool:
        check(pool.submit(lambda: torch.ones(2).to("cuda")).result(), [1, 1])


def profiler():
    """`torch.profiler.profile` with `ProfilerActivity.CUDA`, and `key_averages`"""
    kinds = torch.profiler.ProfilerActivity
    with torch.profiler.profile(activities=[kinds.CPU, kinds.CUDA]) as profile:
        _linear()
    assert "aten::linear" in profile.key_averages().table()


def _add_ones(x):
    return x + torch.ones(2, device=x.device)


def _add_ones_by_name(x):
    return x + torch.ones(2, device="cuda")


def scripted_factory():
    """A TorchScript function that calls a factory"""
    scripted = torch.jit.script(_add_ones)
    assert "aten::ones" in str(scripted.graph)
    check(scripted(torch.ones(2).cuda()), [2, 2])


def scripted_device_name():
    """`device="cuda"` inside a function given to `torch.jit.script`"""
    check(torch.jit.script(_add_ones_by_name)(torch.ones(2).cuda()), [2, 2])


def traced():
    """`torch.jit.trace`"""
    check(torch.jit.trace(_add_ones_by_name, torch.zeros(2).cuda())(torch.ones(2).cuda()), [2, 2])


def compiled():
    """`device="cuda"` under `torch.compile(fullgraph=True)`"""
    graphs = []
    function = torch.compile(_add_ones_by_name, fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph)
    check(function(torch.ones(2).cuda()), [2, 2])
    assert len(graphs) == 1

"""Programs written for whichever accelerator there is, and DataParallel."""

import abc
import copy
import os
import pickle
import sys

import pytest
import torch
from torch import nn

import autopatch

KIND = os.environ.get("AUTOPATCH", "cpu")


def check_the_accelerator_is_cuda():
    accelerator = torch.accelerator
    assert accelerator.is_available() and accelerator.device_count() == torch.cuda.device_count()
    assert accelerator.current_accelerator() == accelerator.current_accelerator(True) == torch.device("cuda")
    assert torch.get_device_module() is torch.cuda and torch.get_device_module("cpu") is torch.cpu
    assert torch.ones(1, device=accelerator.current_accelerator()).device.type == KIND
    for index, device in ((1, 1), (0, "cuda:0"), (1, torch.device("cuda", 1))):
        accelerator.set_device_index(device)
        assert accelerator.current_device_index() == torch.cuda.current_device() == index
    accelerator.set_stream(stream := torch.cuda.Stream())
    assert accelerator.current_stream() == accelerator.current_stream("cuda:1") == stream
    for device in (None, 0, "cuda"):
        accelerator.synchronize(device)


def check_the_accelerators_memory_and_scope():
    accelerator, x = torch.accelerator, torch.ones(1 << 20, device="cuda")
    free, total = accelerator.get_memory_info()
    assert x.nbytes <= accelerator.memory_allocated() <= accelerator.memory.max_memory_allocated("cuda:0") < total
    assert free <= total == torch.cuda.mem_get_info()[1]
    with accelerator.device_index(1), accelerator.device_index(None):
        assert torch.cuda.current_device() == 1
    assert torch.cuda.current_device() == 0
    if KIND == "cpu":
        accelerator.empty_host_cache()
        with pytest.raises(RuntimeError, match=r"cannot run torch\.accelerator\.get_device_capability on the CPU"):
            accelerator.get_device_capability()


def check_hidden_devices_leave_no_accelerator():
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    assert not torch.accelerator.is_available() and torch.accelerator.device_count() == 0
    assert torch.accelerator.current_accelerator(check_available=True) is None


def check_a_device_from_an_index():
    device = torch.device(torch.cuda.current_device())
    assert type(device) is torch.device and (device.index, torch.device(1).index) == (0, 1)
    assert torch.ones(1).to(device).device.type == KIND
    assert torch.device("meta") == torch.device(type="meta") == torch.ones(1, device="meta").device
    torch.save({"device": device}, "device.pt")
    assert torch.load("device.pt", weights_only=True) == {"device": copy.deepcopy(device)}
    pickled = pickle.dumps([device, torch.Stream, torch.Event])
    autopatch.disable()
    assert pickled == pickle.dumps([device, torch.Stream, torch.Event])
    assert all(vars(kind)["__new__"].__self__ is kind for kind in (torch.device, torch.Stream, torch.Event))


def check_the_native_classes_are_as_they_were():
    class Marked(torch.Stream, abc.ABC):
        pass

    assert type(Marked(device="cuda")) is Marked and Marked(device="cuda").device.type == KIND
    with pytest.raises(RuntimeError, match="Expected one of cpu"):
        torch.device("gpu")
    with pytest.raises(TypeError, match="not a sub"):
        torch.Stream.__new__(dict)
    device = torch.device("cpu")
    assert sys.getrefcount(device) == 2
    autopatch.disable()
    assert type(Marked(device="cpu")) is Marked


def check_generic_streams_and_events():
    for device in ({"device": "cuda"}, {"device": torch.device("cuda", 0)}, {"device": 0}, {}):
        start, end = (torch.Event(**device, enable_timing=True) for _ in range(2))
        stream = torch.Stream(**device)
        stream.wait_stream(torch.cuda.current_stream())
        with stream:
            assert torch.cuda.current_stream() == stream
            start.record()
            end.record()
        end.synchronize()
        assert end.query() and start.elapsed_time(end) >= 0
    assert torch.cuda.nccl.version() >= (2, 10)


def check_compiled_code_takes_the_same_branches():
    def whole(x):
        device = torch.accelerator.current_accelerator() if torch.cuda.is_initialized() else "meta"
        return x.to(device) + torch.ones(2, device=torch.device(0)) + torch.cuda.get_device_properties(0).major

    def impure(x):
        torch.accelerator.synchronize()
        torch.Stream(device="cuda").wait_event(torch.accelerator.current_stream().record_event())
        return x + torch.accelerator.is_available() + torch.accelerator.device_count()

    x = torch.ones(2).cuda()
    for function in (whole, impure):
        compiled = torch.compile(function, backend="eager", fullgraph=function is whole)
        assert compiled(x).tolist() == compiled(x).tolist() == function(x).tolist()


def check_data_parallel_runs_as_on_one_gpu():
    torch.manual_seed(0)
    whole, batch = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2), nn.Tanh()), torch.randn(4, 3, requires_grad=True)
    want = whole(batch)
    (gradient,) = torch.autograd.grad(want.square().sum(), batch)
    for devices, first in ((None, 0), ([0], 0), ([1, 0], 1), (["cuda:1"], 1), (range(2), 0)):
        model = nn.DataParallel(copy.deepcopy(whole), devices)
        assert (model.device_ids, model.output_device) == ([first], first)
        assert next(iter(model.state_dict())) == "module.0.weight"
        for found in (model(batch), model(input=batch), nn.parallel.data_parallel(model.module, batch, devices)):
            assert found.device == torch.empty(1).cuda(first).device
            torch.testing.assert_close(found.cpu(), want)
            torch.testing.assert_close(torch.autograd.grad(found.square().sum(), batch)[0], gradient)


def check_data_parallel_subclasses_that_take_every_step():
    class Stepwise(nn.DataParallel):
        def forward(self, x):
            inputs, kwargs = self.scatter((x,), {}, self.device_ids)
            outputs = self.parallel_apply(self.replicate(self.module, self.device_ids), inputs, kwargs)
            return self.gather([each.sum() for each in outputs], self.output_device)

    layer = nn.Linear(2, 1)
    loss = Stepwise(layer, [0])(torch.ones(3, 2))
    loss.backward()
    assert loss.shape == (1,) and loss.is_cuda and layer.weight.grad.tolist() == [[3, 3]]


def spread_over_two_devices():
    """Each replica runs in a thread of its own, which must turn the rig's kernels on again."""
    from cpu_kernels import CpuKernels

    seen = {}

    class Double(nn.Module):
        def forward(self, x):
            seen[str(x.device)] = len(x), torch.is_autocast_enabled()
            with CpuKernels():
                return 2 * x

    with CpuKernels(), torch.autocast("cuda"):
        found = nn.DataParallel(Double(), ["cuda:0", "cuda:1"])(torch.arange(3.0).cuda())
        assert (str(found.device), found.cpu().tolist()) == ("npu:0", [0, 2, 4])
    assert seen == {"npu:0": (2, True), "npu:1": (1, True)}, seen

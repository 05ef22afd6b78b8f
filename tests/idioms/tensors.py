"""Tensors and modules"""

import numpy as np
import torch
from support import check
from torch import nn
from torch.utils.data import DataLoader


def method():
    """`x.cuda()`"""
    check(torch.arange(3).cuda(), [0, 1, 2])


def method_with_index():
    """`x.cuda(index, non_blocking=True)`"""
    last = torch.cuda.device_count() - 1
    check(torch.ones(2).cuda(last, non_blocking=True), [1, 1], index=last)


def method_with_device():
    """`x.cuda(device=torch.device("cuda:0"))`"""
    check(torch.ones(2).cuda(device=torch.device("cuda:0")), [1, 1], index=0)


def to_string():
    """`x.to("cuda:0", dtype)`"""
    check(torch.ones(2).to("cuda:0", torch.float16), [1, 1], dtype=torch.float16, index=0)


def to_device():
    """`x.to(device=torch.device("cuda", index))`"""
    last = torch.cuda.device_count() - 1
    check(torch.ones(2).to(device=torch.device("cuda", last)), [1, 1], index=last)


def to_integer():
    """`x.to(0)`"""
    check(torch.ones(2).to(0), [1, 1], index=0)


def to_device_of_integer():
    """`x.to(torch.device(0))`"""
    check(torch.ones(2).to(torch.device(0)), [1, 1], index=0)


def gradient_through_a_move():
    """The gradient flows back through `.cuda()`"""
    x = torch.ones(2, requires_grad=True)
    (x.cuda() * 3).sum().backward()
    assert x.grad.tolist() == [3, 3]


def move_copies():
    """`x.cuda()` of a CPU tensor is a copy"""
    x = torch.zeros(2)
    x.cuda().add_(1)
    assert x.tolist() == [0, 0]


def flag_on_the_device():
    """`x.cuda().is_cuda`"""
    assert torch.ones(1).cuda().is_cuda


def flag_on_the_host():
    """`not x.cuda().cpu().is_cuda`"""
    assert not torch.ones(1).cuda().cpu().is_cuda


def device_type():
    """`x.device.type == "cuda"`"""
    assert torch.ones(1).cuda().device.type == "cuda"


def constant_factories():
    """`zeros`, `ones`, `full`, `eye` and `empty` with `device="cuda"`"""
    check(torch.zeros(2, device="cuda"), [0, 0])
    check(torch.ones(2, device=torch.device("cuda")), [1, 1])
    check(torch.full((2,), 7, device="cuda:0"), [7, 7])
    check(torch.eye(2, device="cuda"), [[1, 0], [0, 1]])
    check(torch.empty(2, device="cuda"))


def factory_with_integer():
    """`torch.zeros(2, device=0)`"""
    check(torch.zeros(2, device=0), [0, 0], index=0)


def ranges():
    """`arange`, `linspace` and `logspace`"""
    check(torch.arange(3, device="cuda"), [0, 1, 2])
    check(torch.linspace(0, 1, 3, device="cuda"), [0, 0.5, 1])
    check(torch.logspace(0, 2, 3, device="cuda"), [1, 10, 100])


def from_data():
    """`torch.tensor` and `torch.as_tensor`"""
    check(torch.tensor([1, 2], device="cuda"), [1, 2])
    check(torch.as_tensor(np.arange(2), device="cuda"), [0, 1])


def random_factories():
    """`rand`, `randn`, `randint`, `randperm` and `normal`"""
    check(torch.rand(2, device="cuda").floor(), [0, 0])
    check(torch.randn(2, device="cuda"))
    check(torch.randint(4, 5, (2,), device="cuda"), [4, 4])
    check(torch.randperm(3, device="cuda").sort().values, [0, 1, 2])
    check(torch.normal(5.0, 0.0, (2,), device="cuda"), [5, 5])


def like_factories():
    """`zeros_like(x, device="cuda")` and its kin"""
    x = torch.ones(2)
    check(torch.zeros_like(x, device="cuda"), [0, 0])
    check(torch.full_like(x, 3, device="cuda"), [3, 3])
    check(torch.randn_like(x, device="cuda"))


def signal_factories():
    """`hann_window`, `fft.fftfreq` and `triu_indices`"""
    check(torch.hann_window(4, device="cuda"), [0, 0.5, 1, 0.5])
    check(torch.fft.fftfreq(4, device="cuda"), [0, 0.25, -0.5, -0.25])
    check(torch.triu_indices(2, 2, device="cuda"), [[0, 0, 1], [0, 1, 1]])


def new_methods():
    """`x.new_zeros(2, device="cuda")` and its kin"""
    x = torch.ones(1)
    check(x.new_zeros(2, device="cuda"), [0, 0])
    check(x.new_full((2,), 3, device="cuda"), [3, 3])
    check(x.new_tensor([4], device="cuda"), [4])
    check(x.new_empty_strided((2,), (1,), device="cuda"))


def device_context():
    """`with torch.device("cuda")`"""
    with torch.device("cuda"):
        layer = nn.Linear(2, 2)
    check(layer.weight)


def meta_then_empty():
    """`with torch.device("meta")`, then `to_empty(device="cuda")`"""
    with torch.device("meta"):
        layer = nn.Linear(2, 2)
    assert layer.weight.is_meta
    check(layer.to_empty(device="cuda").weight)


def default_device():
    """`torch.set_default_device("cuda")`"""
    torch.set_default_device("cuda")
    check(torch.ones(2), [1, 1])


def default_tensor_type():
    """`torch.set_default_tensor_type("torch.cuda.FloatTensor")`"""
    torch.set_default_tensor_type("torch.cuda.FloatTensor")
    check(torch.ones(2), [1, 1], dtype=torch.float32)


def legacy_constructors():
    """`torch.cuda.FloatTensor([1, 2])`, `LongTensor(2, 3)`"""
    check(torch.cuda.FloatTensor([1, 2]), [1, 2], dtype=torch.float32)
    check(torch.cuda.LongTensor(2, 3).zero_(), [[0] * 3] * 2, dtype=torch.int64)


def legacy_cast():
    """`x.type(torch.cuda.HalfTensor)`"""
    check(torch.ones(2).type(torch.cuda.HalfTensor), [1, 1], dtype=torch.float16)


def legacy_cast_by_name():
    """`x.type("torch.cuda.LongTensor")`"""
    check(torch.ones(2).type("torch.cuda.LongTensor"), [1, 1], dtype=torch.int64)


def legacy_isinstance():
    """`isinstance(x, torch.cuda.FloatTensor)`"""
    x = torch.ones(2).cuda()
    assert isinstance(x, torch.cuda.FloatTensor) and not isinstance(x, torch.cuda.LongTensor)


def storage_move():
    """`x.untyped_storage().cuda()`"""
    check(torch.empty(0, device="cuda").set_(torch.ones(2).untyped_storage().cuda()), [1, 1])


def storage_constructor():
    """`torch.UntypedStorage(8, device="cuda")`"""
    storage = torch.UntypedStorage(8, device="cuda")
    assert storage.nbytes() == 8 and storage.device == torch.empty(1, device="cuda").device


def module_method():
    """`model.cuda()` moves buffers and keeps tied weights"""
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.BatchNorm1d(2))
    model[1].weight = model[0].weight
    assert model.cuda() is model and model[1].weight is model[0].weight
    check(model[2].running_var, [1, 1])


def module_to():
    """`model.to("cuda", dtype)` and `model.to(0)`"""
    check(nn.Linear(2, 2).to("cuda", torch.float16).weight, dtype=torch.float16)
    check(nn.Linear(2, 2).to(0).weight, index=0)


def module_constructor():
    """`nn.Linear(2, 2, device="cuda")`"""
    check(nn.Linear(2, 2, device="cuda").weight)


def lazy_module():
    """`nn.LazyLinear(2).cuda()`"""
    check(nn.LazyLinear(2).cuda().to("cuda")(torch.ones(1, 3).cuda()))


def packed_sequence():
    """`PackedSequence.cuda()`"""
    check(nn.utils.rnn.pack_sequence([torch.ones(2)]).cuda().data, [1, 1])


def pinned_copy():
    """`x.pin_memory().cuda(non_blocking=True)`"""
    x = torch.ones(2).pin_memory().cuda(non_blocking=True)
    torch.cuda.synchronize()
    check(x, [1, 1])


def pinned_factory():
    """`torch.zeros(2, pin_memory=True)`"""
    check(torch.zeros(2, pin_memory=True).cuda(), [0, 0])


def data_loader():
    """`DataLoader(pin_memory=True, num_workers=1)`"""
    loader = DataLoader(range(4), batch_size=2, pin_memory=True, num_workers=1)
    check(torch.cat([batch.cuda() for batch in loader]), [0, 1, 2, 3])

"""Checks of the translation, written as user code."""

import copy
import os
import pickle
import re
import threading
import typing
import warnings
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

KIND = os.environ.get("AUTOPATCH", "cpu")
NO_FACTORIES = ("xpu", "mtia", "ipu", "frombuffer")  # old stubs give the last a device, which it does not take
warnings.simplefilter("ignore")


def on_target(*tensors):
    assert [each.device.type for each in tensors] == [KIND] * len(tensors)


def check_every_factory_in_the_stubs_is_wrapped():
    """The product finds factories in torch's operator schemas. The type stubs are a second source."""
    from autopatch.engine.wrapper import is_wrapper

    stubs = Path(torch.__file__).parent / "_C"
    tensor_class = (stubs / "__init__.pyi").read_text().partition("\nclass TensorBase")[2].partition("\nclass ")[0]
    missing, count = set(), 0
    for owner, text in ((torch, (stubs / "_VariableFunctions.pyi").read_text()), (torch.Tensor, tensor_class)):
        for name, parameters in re.findall(r"def ([a-z]\w*)\((.*?)\) ->", text, re.DOTALL):
            if re.search(r"\bdevice:", parameters) and hasattr(owner, name) and name not in NO_FACTORIES:
                count += 1
                missing |= set() if is_wrapper(getattr(owner, name)) else {name}
    assert count > 50 and not missing, missing


def check_only_devices_are_rewritten():
    with pytest.raises(TypeError):
        torch.zeros("cuda")
    assert torch.full((1,), 0).item() == torch.tensor(0).item() == torch.ones(1).new_tensor(0).item() == 0
    assert torch.ones(1).to(torch.int8, True).device.type == "cpu"
    assert torch.ones(1, device="meta").is_meta and not torch.ones(1, device="meta").is_cuda
    with pytest.raises(RuntimeError, match="cuda:x"):
        torch.ones(1, device="cuda:x")


def check_indices_are_kept():
    wanted = torch.device("npu:1" if KIND == "npu" else "cpu")
    x = torch.ones(1)
    moved = [x.cuda(1), x.to(1), x.to("cuda:1"), x.to(device=torch.device("cuda", 1)), torch.ones(1, device=1)]
    moved += [torch.as_tensor([1], device="cuda:1"), nn.Linear(1, 1).to(1).weight, nn.Linear(1, 1).cuda(1).weight]
    with torch.cuda.device(1):
        moved.append(x.cuda())
        assert torch.cuda.current_device() == x.cuda().get_device() == 1
    assert {each.device for each in moved} == {wanted} and torch.cuda.current_device() == 0
    on_target(x.cuda(moved[0].device), x.to(moved[0].get_device()))
    with torch.cuda.device_of(moved[0]):
        assert x.cuda().device == wanted


def check_default_devices():
    with torch.device("meta"):
        assert torch.ones(1).is_meta and nn.Linear(1, 1).weight.is_meta
        on_target(torch.ones(1, device="cuda"))
    with torch.device("cuda"):
        on_target(torch.ones(1), nn.Linear(1, 1).weight)
    torch.set_default_tensor_type(torch.cuda.HalfTensor)
    x = torch.ones(1)
    torch.set_default_tensor_type("torch.FloatTensor")
    on_target(x)
    assert (x.dtype, torch.ones(1).dtype, torch.ones(1).device.type) == (torch.half, torch.float, "cpu")


def check_storages():
    storage = torch.arange(3.0).untyped_storage()
    moved = storage.to(device="cuda") if hasattr(storage, "to") else storage.cuda(0, True)
    for each in (storage.cuda(), moved, torch.UntypedStorage(4, device="cuda")):
        on_target(each)
        assert each.is_cuda
    assert torch.empty(0, device="cuda").set_(storage.cuda()).tolist() == [0, 1, 2]


def check_classes_still_work_as_types():
    generator = torch.Generator("cuda").manual_seed(1)
    assert isinstance(generator, torch.Generator | None) and isinstance(torch.default_generator, torch.Generator)
    assert typing.get_args(typing.Optional[torch.Generator])  # noqa: UP045
    if hasattr(generator, "__setstate__"):
        assert pickle.loads(pickle.dumps(torch.Generator().manual_seed(3))).initial_seed() == 3
    assert isinstance(torch.cuda.Stream(), torch.cuda.Stream) and not isinstance(1, torch.cuda.Event)
    assert isinstance(torch.ones(1).cuda(), torch.cuda.FloatTensor)
    assert not isinstance(torch.ones(1).cuda(), torch.cuda.LongTensor)
    assert pickle.loads(pickle.dumps([torch.zeros, torch.cuda.FloatTensor])) == [torch.zeros, torch.cuda.FloatTensor]

    class Mine(torch.Generator, metaclass=type("Meta", (type(torch.Generator),), {})):
        pass

    assert isinstance(Mine(), torch.Generator) and not isinstance(generator, Mine)


def check_subclasses_and_modes_see_the_usual_functions():
    seen = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            seen.append(func)
            return super().__torch_function__(func, types, args, kwargs)

    moved = torch.ones(1).as_subclass(Watched).to("cuda")
    assert type(moved) is Watched and seen.count(torch.Tensor.to) == 1
    assert copy.deepcopy(nn.Linear(1, 1).cuda()).weight.is_cuda


def check_libraries_that_know_better_get_the_truth():
    code = "answers = torch.cuda.is_available(), torch.cuda.device_count() > 0, torch.ones(1).cuda().is_cuda"
    for module, expected in (("__main__", True), ("some.library", True), ("accelerate.state", False)):
        exec(code, scope := {"__name__": module, "torch": torch})
        assert scope["answers"] == (expected,) * 3


def check_autocast():
    layer, x = nn.Linear(4, 4).cuda(), torch.ones(4, 4).cuda()
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        assert not torch.is_autocast_enabled() and torch.get_autocast_dtype("cuda") == torch.half
        with torch.autocast("cuda"):
            assert layer(x).dtype == torch.half and torch.is_autocast_enabled()
        with torch.autocast(device_type="cuda", dtype=torch.bfloat16):
            with torch.autocast("cuda"):
                assert layer(x).dtype == torch.get_autocast_gpu_dtype() == torch.bfloat16
            with torch.autocast("cuda", enabled=False):
                assert layer(x).dtype == torch.float
        with torch.autocast("cuda", torch.float32):
            assert layer(x).dtype == torch.float


def check_scaler_skips_an_overflow():
    for scaler in (torch.cuda.amp.GradScaler(), torch.amp.GradScaler("cuda"), torch.GradScaler()):
        weight = nn.Parameter(torch.ones(1, device="cuda"))
        optimizer = torch.optim.AdamW([weight], fused=True, capturable=KIND == "cpu")
        for factor in (float("inf"), 1.0):
            optimizer.zero_grad()
            scaler.scale(weight.sum() * factor).backward()
            scaler.step(optimizer)
            scaler.update()
            assert (weight.item() == 1) == (factor > 1) and scaler.get_scale() == 2**15


def check_threads_backward_and_checkpointing():
    class Double(torch.autograd.Function):
        @staticmethod
        @torch.cuda.amp.custom_fwd(cast_inputs=torch.float32)
        def forward(ctx, x):
            assert x.dtype == torch.float32 and not torch.is_autocast_enabled()
            return 2 * x

        @staticmethod
        @torch.cuda.amp.custom_bwd
        def backward(ctx, grad):
            return grad * torch.full((1,), 2.0, device="cuda")

    layer = nn.Linear(4, 4).cuda()

    def gradient(call):
        x = torch.ones(2, 4, device="cuda", requires_grad=True)
        torch.manual_seed(0)
        with torch.autocast("cuda", torch.bfloat16):
            y = call(lambda x: Double.apply(torch.dropout(layer(x), 0.5, True)) + torch.ones(4).cuda(), x)
        y.sum().backward()
        return x.grad.tolist()

    results = [gradient(lambda f, x, mode=mode: checkpoint(f, x, use_reentrant=mode)) for mode in (True, False)]
    thread = threading.Thread(target=lambda: results.append(gradient(lambda f, x: f(x))))
    thread.start()
    thread.join()
    assert results == results[:1] * 3


def check_torchscript():
    @torch.jit.script
    def scripted(x: torch.Tensor, name: str = "cuda"):
        made = torch.zeros(1, device=x.device) + torch.ones(1, device="cuda") + torch.tensor([1.0]).cuda()
        return made + torch.zeros_like(x).to(torch.device("cuda")) + x.new_ones(1) + torch.arange(1).to("cuda"), "cuda"

    assert isinstance(scripted, torch.jit.ScriptFunction)
    result, text = scripted(torch.ones(1).cuda())
    on_target(result)
    assert (result.item(), text) == (3, "cuda")
    encoder = nn.TransformerEncoderLayer(4, 2, 8).cuda().eval()
    x = torch.ones(2, 1, 4).cuda()
    assert torch.allclose(torch.jit.script(encoder)(x), encoder(x))
    on_target(torch.jit.trace(lambda x: x + torch.ones(1, device="cuda"), x)(x))


def check_compile_takes_the_same_branches():
    def function(x):
        device = "cuda" if torch.cuda.is_available() else "meta"
        y = x.to(device) + torch.ones(2, device=device) + torch.arange(2.0).cuda() + x.new_ones(2, device="cuda")
        with torch.autocast("cuda", torch.bfloat16):
            y = nn.functional.linear(y, torch.eye(2, device=torch.device("cuda")))
        return y * 2 if y.is_cuda else y

    def impure(x):
        torch.cuda.synchronize()
        torch.cuda.current_stream().synchronize()
        x = x + torch.cuda.get_device_capability()[0] + torch.cuda.is_bf16_supported() + len(torch.cuda.get_rng_state())
        with torch.cuda.device(0), torch.cuda.stream(torch.cuda.Stream()), torch.cuda.amp.autocast():
            y = x + torch.cuda.FloatTensor([1]) + torch.cuda.current_device() + torch.cuda.device_count()
        return y + torch.rand(2, device="cuda", generator=torch.Generator("cuda").manual_seed(1))

    x = torch.ones(2).cuda()
    for each, whole in ((function, True), (impure, False)):
        compiled = torch.compile(each, backend="aot_eager", fullgraph=whole)(x)
        on_target(compiled)
        assert (compiled.dtype, compiled.tolist()) == (each(x).dtype, each(x).tolist())


def check_export_and_fx():
    class Model(nn.Module):
        def forward(self, x):
            return x.to("cuda") + torch.ones(2, device="cuda") + torch.zeros_like(x)

    x = torch.ones(2).cuda()
    for module in (torch.fx.symbolic_trace(Model()), torch.export.export(Model(), (x,)).module()):
        assert module(x).tolist() == [2, 2]


def check_random_states():
    torch.cuda.manual_seed(5)
    state, first = torch.cuda.get_rng_state_all(), torch.rand(3, device="cuda")
    torch.cuda.set_rng_state_all(state)
    with torch.random.fork_rng(devices=[0]):
        assert torch.equal(torch.rand(3, device="cuda"), first)
    assert torch.equal(torch.rand(3, device="cuda"), first)
    torch.cuda.manual_seed_all(5)
    assert torch.equal(torch.rand(3, device="cuda"), first)
    assert isinstance(torch.cuda.default_generators[0], torch.Generator)


def check_profiler():
    activities = [torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile, torch.cuda.nvtx.range("mine"):
        torch.ones(2, 2).cuda().sum()
    assert {"mine", "aten::sum"} <= {event.key for event in profile.key_averages()}
    assert "aten::sum" in profile.key_averages().table(sort_by="cuda_time_total")


def check_refusals_name_the_call():
    from torch.utils import cpp_extension

    for call, said in (
        (torch.cuda.CUDAGraph, "torch.cuda.CUDAGraph .* run the step eagerly"),
        (lambda: torch.cuda.make_graphed_callables(abs, ()), "make_graphed_callables"),
        (lambda: cpp_extension.load("mine", ["kernel.cu"]), "cpp_extension.load .* fallback"),
        (lambda: cpp_extension.load_inline("mine", "", cuda_sources="x"), "load_inline"),
        (lambda: cpp_extension.CUDAExtension("mine", ["a.cpp"]), "CUDAExtension"),
        (torch.cuda.temperature, "torch.cuda.temperature"),
        (lambda: torch.cuda.cudart(), r"cudart\(\).*core_checks.py"),
        (lambda: torch.ops.aten.ones([1], device="cuda").sum().item(), "CUDA|NVIDIA"),
    ):
        with pytest.raises(RuntimeError, match=said):
            call()

"""`torch.cuda`"""

import os

import torch
from support import check


def availability():
    """`"cuda" if torch.cuda.is_available() else "cpu"`"""
    assert torch.cuda.is_available() and torch.cuda.device_count() > 0
    check(torch.ones(1, device="cuda" if torch.cuda.is_available() else "cpu"))


def initialisation():
    """`init` and `is_initialized`"""
    torch.cuda.init()
    assert torch.cuda.is_initialized()


def visible_devices():
    """`os.environ["CUDA_VISIBLE_DEVICES"] = "0"` after `import torch`"""
    os.environ["CUDA_VISIBLE_DEVICES"] = "0"
    check(torch.ones(1).cuda())
    assert torch.cuda.device_count() == 1


def select_by_index():
    """`set_device(index)` and `current_device`"""
    last = torch.cuda.device_count() - 1
    torch.cuda.set_device(last)
    assert torch.cuda.current_device() == last
    check(torch.ones(1, device="cuda"), index=last)


def select_by_name():
    """`set_device(f"cuda:{index}")`"""
    last = torch.cuda.device_count() - 1
    torch.cuda.set_device(f"cuda:{last}")
    check(torch.ones(1).to(torch.cuda.current_device()), index=last)


def select_for_a_block():
    """`with torch.cuda.device(...)`"""
    last = torch.cuda.device_count() - 1
    with torch.cuda.device(torch.device("cuda", last)):
        check(torch.ones(1).cuda(), index=last)
    check(torch.ones(1).cuda(), index=0)


def select_by_tensor():
    """`with torch.cuda.device_of(x)`"""
    last = torch.cuda.device_count() - 1
    with torch.cuda.device_of(torch.ones(1).cuda(last)):
        assert torch.cuda.current_device() == last


def synchronize():
    """`synchronize()`, with a name and with `x.device`"""
    x = torch.ones(2).to("cuda", non_blocking=True)
    for device in (None, "cuda:0", x.device):
        torch.cuda.synchronize(device)
    check(x, [1, 1])


def seeding():
    """`manual_seed_all` repeats the numbers"""
    torch.cuda.manual_seed_all(7)
    first = torch.rand(4, device="cuda")
    torch.cuda.manual_seed_all(7)
    check(torch.rand(4, device="cuda"), first.cpu())


def initial_seed():
    """`manual_seed` and `initial_seed`"""
    torch.cuda.manual_seed(7)
    assert torch.cuda.initial_seed() == 7


def rng_state():
    """`get_rng_state` and `set_rng_state`"""
    state = torch.cuda.get_rng_state("cuda:0")
    first = torch.rand(4, device="cuda")
    torch.cuda.set_rng_state(state)
    check(torch.rand(4, device="cuda"), first.cpu())


def rng_state_of_all():
    """`get_rng_state_all` and `set_rng_state_all`"""
    states = torch.cuda.get_rng_state_all()
    assert len(states) == torch.cuda.device_count()
    first = torch.rand(4, device="cuda")
    torch.cuda.set_rng_state_all(states)
    check(torch.rand(4, device="cuda"), first.cpu())


def fork_rng():
    """`torch.random.fork_rng(devices=[0], device_type="cuda")`"""
    with torch.random.fork_rng(devices=[0], device_type="cuda"):
        first = torch.rand(4, device="cuda")
    check(torch.rand(4, device="cuda"), first.cpu())


def generator():
    """`torch.Generator(device="cuda")`"""
    first = torch.rand(4, device="cuda", generator=torch.Generator(device="cuda").manual_seed(1))
    check(torch.rand(4, device="cuda", generator=torch.Generator("cuda").manual_seed(1)), first.cpu())


def generator_class():
    """Every generator is an instance of `torch.Generator`"""
    assert isinstance(torch.Generator("cuda"), torch.Generator) and isinstance(torch.default_generator, torch.Generator)


def default_generators():
    """`torch.cuda.default_generators[0]`"""
    torch.cuda.init()
    torch.cuda.manual_seed(5)
    assert torch.cuda.default_generators[0].initial_seed() == 5


def side_stream():
    """`with torch.cuda.stream(Stream())`, `wait_stream`"""
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        assert torch.cuda.current_stream() == side
        x = torch.ones(2, device="cuda") * 2
    assert torch.cuda.current_stream() == torch.cuda.default_stream() != side
    torch.cuda.current_stream().wait_stream(side)
    check(x, [2, 2])


def prefetch():
    """`Stream(device="cuda")` and `x.record_stream`"""
    with torch.cuda.stream(side := torch.cuda.Stream(device="cuda")):
        x = torch.ones(2).cuda(non_blocking=True)
    torch.cuda.current_stream().wait_event(side.record_event())
    x.record_stream(torch.cuda.current_stream())
    check(x, [1, 1])


def timing():
    """`Event(enable_timing=True)` and `elapsed_time`"""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    end.record()
    end.synchronize()
    assert end.query() and 0 <= start.elapsed_time(end) < 60_000


def memory_allocated():
    """`memory_allocated` grows with a tensor"""
    before = torch.cuda.memory_allocated()
    x = torch.ones(1 << 24, device="cuda")
    assert torch.cuda.memory_allocated("cuda") - before >= 0.9 * x.nbytes


def peak_memory():
    """`reset_peak_memory_stats`, `max_memory_allocated`, `empty_cache`"""
    x = torch.ones(1024, device="cuda")
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    assert min(torch.cuda.max_memory_allocated(x.device), torch.cuda.memory_reserved(0)) >= x.nbytes


def memory_stats():
    """`memory_stats` and `memory_summary`"""
    x = torch.ones(1024, device="cuda")
    assert torch.cuda.memory_stats()["allocated_bytes.all.peak"] >= x.nbytes and torch.cuda.memory_summary()


def free_memory():
    """`mem_get_info`"""
    free, total = torch.cuda.mem_get_info()
    assert 0 < free <= total


def properties():
    """`get_device_name` and `get_device_properties(0).total_memory`"""
    found = torch.cuda.get_device_properties(0)
    assert found.name == torch.cuda.get_device_name("cuda:0") and found.total_memory > 0


def properties_major():
    """`get_device_properties("cuda").major >= 8` chooses bfloat16"""
    assert (torch.cuda.get_device_properties("cuda").major >= 8) == torch.cuda.is_bf16_supported()


def backend_flags():
    """`cudnn.benchmark` and `matmul.allow_tf32`"""
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
    check(torch.eye(2).cuda() @ torch.ones(2).cuda(), [1, 1])


def nvtx():
    """`with torch.cuda.nvtx.range(...)`"""
    with torch.cuda.nvtx.range("step"):
        check(torch.ones(1).cuda(), [1])


def imported_names():
    """`from torch.cuda import current_device`"""
    from torch.cuda import current_device

    assert current_device() == 0


def graph():
    """A CUDA graph"""
    x, captured = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        y = x + 1
    x.fill_(2)
    captured.replay()
    check(y, [3])


def extension():
    """A CUDA extension"""
    from torch.utils.cpp_extension import load_inline

    built = load_inline("one", "int one();", cuda_sources="int one() { return 1; }", functions="one")
    assert built.one() == 1

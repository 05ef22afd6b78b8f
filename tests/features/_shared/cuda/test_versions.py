"""What takes another way, or is lost, on some versions of torch."""

import pytest

from tests.rigs.cann import with_cpu_kernels
from tests.rigs.cases import Program
from tests.rigs.runner import messages
from tests.rigs.versions import has, needs
from tests.rigs.warm import COMPILER

pytestmark = pytest.mark.slow

MIXED = Program(__file__, "programs/mixed_precision.py")
STRICT = {"AUTOPATCH_STRICT": 1}
BFLOAT16 = (
    "autopatch: warning: cpu: autocast computes in bfloat16, because this torch lacks float16 kernels for the CPU"
)


@pytest.mark.parametrize("case", MIXED.checks, ids=str)
@pytest.mark.parametrize("kind", ["cpu", "npu"])
def test_mixed_precision(run, kind, case):
    done = run(case, features=kind, env=STRICT | (with_cpu_kernels(2) if kind == "npu" else {}), preload=COMPILER)
    falls_back = kind == "cpu" and "autocast" in str(case) and has("torch<2.3")
    assert messages(done) == ([BFLOAT16] if falls_back else [])


def test_a_loader_pins_memory_for_the_npu(run):
    run(MIXED.pin_in_a_loader, features="npu", env=STRICT | with_cpu_kernels(2), preload=COMPILER)


@needs("torch<2.3")
def test_compiled_code_runs_eagerly_and_says_so_once_at_the_call(run):
    code = """
        import torch

        torch.compile(mode="max-autotune")(lambda: "never called")
        print("started")
        for _ in range(2):
            model = torch.compile(torch.nn.Linear(1, 1).cuda())
            assert list(model.state_dict()) == ["_orig_mod.weight", "_orig_mod.bias"]
            assert model(torch.ones(1).cuda()).is_cuda
        assert torch.compile(fullgraph=True)(lambda x: x + x.is_cuda)(torch.ones(1).cuda()).item() == 2
    """
    (line,) = messages(run(code, features="cpu", warm=True, preload=COMPILER))
    loss = "torch.compile does not compile: the code runs eagerly (needs torch>=2.3, found"
    assert line.startswith(f"autopatch: warning: {loss}")
    strict = run(code, features="cpu", env=STRICT, warm=True, preload=COMPILER, check=False)
    assert (strict.returncode, strict.stdout, len(messages(strict))) == (1, "started\n", 1)


def test_torchs_transformer_layers_evaluate_under_autocast(run):
    run(MIXED.evaluate_a_transformer, features="cpu", env=STRICT, preload=COMPILER)


@needs("torch<2.2")
@pytest.mark.parametrize(
    ("call", "advice"),
    [("x.half() @ x.half()", "no float16 kernel"), ("dist.broadcast(x.bfloat16(), 0)", "cannot carry that dtype")],
    ids=["float16", "gloo"],
)
def test_a_program_that_dies_of_a_dtype_is_told_what_to_do(run, call, advice):
    code = f"""
        import torch, torch.distributed as dist
        dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
        x = torch.eye(2).cuda()
        {call}
    """
    (line,) = messages(run(code, features="cpu", check=False, warm=True))
    assert advice in line


def test_a_program_that_dies_of_float16_in_a_bfloat16_region_is_told_what_to_do(run):
    code = """
        import torch
        with torch.autocast("cuda", torch.bfloat16):
            torch.cat([torch.ones(2).half().cuda()] * 2)
    """
    (line,) = messages(run(code, features="cpu", check=False, warm=True))
    assert "use .float()" in line


@needs("torch<2.3")
def test_fsdp_on_the_cpu_is_refused_at_the_call(run):
    code = "import torch.distributed.fsdp as fsdp, torch; fsdp.FullyShardedDataParallel(torch.nn.Linear(1, 1))"
    done = run(code, features="cpu", env=STRICT, check=False, warm=True)
    assert "FSDP does not run on the CPU; use DistributedDataParallel (needs torch>=2.3" in done.stderr

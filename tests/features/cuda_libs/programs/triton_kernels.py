"""A module that defines kernels as repositories do."""

import pytest
import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"BLOCK": size}, num_warps=4) for size in (16, 32)], key=["n"])
@triton.heuristics({"EVEN": lambda args: args["n"] % 2 == 0})
@triton.jit
def tuned(x, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), 1.0)


@triton.jit(do_not_specialize=["n"])
def plain(x, n):
    tl.store(x, n)


def check_a_launch_names_the_kernel():
    for name, kernel in {"tuned": tuned, "plain": plain}.items():
        with pytest.raises(RuntimeError, match=f"cannot launch the Triton kernel program.{name}:"):
            kernel[lambda meta: (1,)](torch.ones(32), 32)


def check_what_modules_use_outside_kernels():
    from triton.runtime.autotuner import Autotuner
    from triton.runtime.jit import JITFunction

    class Tuner(Autotuner):
        def convert(self, dtype: tl.dtype | None) -> tl.tensor: ...

    @triton.testing.perf_report(triton.testing.Benchmark(["n"], [1], "way", ["a"], ["A"], "plot", {}))
    def benchmark(n, way): ...

    assert isinstance(plain, JITFunction) and plain.arg_names == ["x", "n"]
    assert {tl.float16: 2, tl.float32: 4}[tl.float32] == 4 and tl.constexpr(3).value == 3
    assert [each.kwargs["BLOCK"] for each in tuned.configs] == [16, 32]
    assert [triton.cdiv(each, 4) for each in (0, 4, 5)] == [0, 1, 2]
    assert [triton.next_power_of_2(each) for each in (1, 8, 9)] == [1, 8, 16]


def check_any_part_of_the_stand_in_imports_and_none_gives_a_made_up_answer():
    if "cuda_libs" in triton.__file__:
        from triton.language.extra.cuda.libdevice import tanh

        for function in (tanh, triton.runtime.driver.active.get_current_target, triton.testing.do_bench):
            with pytest.raises(NotImplementedError, match=r"stand-in for triton .* lacks triton\."):
                function()

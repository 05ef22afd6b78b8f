"""`cuda-libs` beside the real triton, pynvml and xformers, and torch's own build of FlashAttention."""

import os
import runpy
import sys
from functools import partial
from itertools import product

import flash_attn
import pynvml
import torch
import triton
import triton.language as tl
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._device import DeviceContext

import autopatch

TOLERANCES = {torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}


def is_ours(file):
    return file.startswith(autopatch.__path__[0] + os.sep)


class CudaInputs(DeviceContext):
    """The default device, but not in a stand-in's own code, where that would hide a tensor made without one."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        caller = sys._getframe(1).f_code
        if is_ours(caller.co_filename) and caller.co_name != "__init__":
            return function(*args, **kwargs or {})
        return super().__torch_function__(function, types, args, kwargs)


def with_cuda_inputs(file, function):
    sys.path.insert(0, os.path.dirname(file))
    torch.manual_seed(0)
    with CudaInputs("cuda"):
        runpy.run_path(file, run_name="program")[function]()


def results(function, *shapes, dtype):
    """The output and the gradients, for inputs that are the same at each call."""
    torch.manual_seed(0)
    inputs = [
        torch.randn(shape, device="cuda", dtype=dtype).requires_grad_(torch.is_grad_enabled()) for shape in shapes
    ]
    out = function(*inputs)
    if not torch.is_grad_enabled():
        return [out]
    return [out.detach(), *torch.autograd.grad(out, inputs, torch.randn(out.shape, device="cuda", dtype=dtype))]


def assert_near(found, expected, case):
    for one, other in zip(found, expected, strict=True):
        limit = TOLERANCES[other.dtype] * max(1, other.abs().max().item())
        torch.testing.assert_close(one, other, rtol=0, atol=limit, msg=lambda text: f"{case}: {text}")


@triton.autotune([triton.Config({"BLOCK": size}) for size in (32, 64)], key=[])
@triton.jit
def fill(x, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), 1.0)


def check_the_real_triton_launches():
    fill[(1,)](x := torch.zeros(64, device="cuda"))
    assert x[:32].all() and not is_ours(triton.__file__)


def check_the_real_pynvml_is_kept_and_the_stand_in_answers_alike():
    from autopatch.features.cuda_libs.packages import pynvml as stand_in

    def answers(nvml):
        nvml.nvmlInit()
        handle = nvml.nvmlDeviceGetHandleByIndex(0)
        found = [nvml.nvmlDeviceGetCount(), nvml.nvmlDeviceGetIndex(handle), nvml.nvmlDeviceGetName(handle)]
        for version in (None, nvml.nvmlMemory_v2):
            memory = nvml.nvmlDeviceGetMemoryInfo(handle, version)
            found += [type(each) for each in (memory.total, memory.free, memory.used)]
        return found

    assert not is_ours(pynvml.__file__) and answers(stand_in) == answers(pynvml)
    for name, value in vars(stand_in).items():
        if name.lower().startswith("nvml"):
            real = getattr(pynvml, name)
            assert callable(value) or value == real, name


def check_attention_against_torchs_flash_kernel():
    def kernel(q, k, v, ends=(None, None), *, longest, causal, window_size):
        window = dict(zip(("window_size_left", "window_size_right"), window_size, strict=True))
        return torch.ops.aten._flash_attention_forward(q, k, v, *ends, *longest, 0.0, causal, False, **window)[0]

    masks = [(False, (-1, -1)), (True, (-1, -1)), (True, (100, 0)), (False, (70, 30))]
    for dtype, (causal, window), size in product((torch.float16, torch.bfloat16), masks, (64, 128)):
        options = {"causal": causal, "window_size": window}
        for n, m in ((1100, 1100), (300, 700), (700, 300), (1, 513)):
            run = partial(results, dtype=dtype)
            shapes = (2, n, 8, size), (2, m, 2, size), (2, m, 2, size)
            expected = run(partial(kernel, longest=(n, m), **options), *shapes)
            assert_near(run(partial(flash_attn.flash_attn_func, **options), *shapes), expected, (options, shapes))
        ends = [torch.tensor(each).int().cuda() for each in ([0, 5, 10, 610, 611], [0, 5, 10, 710, 800])]
        shapes = (611, 8, size), (800, 2, size), (800, 2, size)
        packed = partial(flash_attn.flash_attn_varlen_func, max_seqlen_q=600, max_seqlen_k=700, **options)
        found = run(partial(packed, cu_seqlens_q=ends[0], cu_seqlens_k=ends[1]), *shapes)
        assert_near(found, run(partial(kernel, ends=ends, longest=(600, 700), **options), *shapes), (options, shapes))


def check_attention_whichever_kernel_the_program_allows():
    kernels = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION
    for kernel, dtype, size, causal in product(kernels, TOLERANCES, (20, 64, 320), (False, True)):
        run = partial(results, partial(flash_attn.flash_attn_func, causal=causal), *[(2, 99, 4, size)] * 3, dtype=dtype)
        with sdpa_kernel(SDPBackend.MATH):
            expected = run()
        with sdpa_kernel(kernel):
            assert_near(run(), expected, (kernel, dtype, size, causal))


def check_attention_of_unaligned_views_and_huge_batches():
    for options, (shape, view) in product(
        ({}, {"causal": True}, {"window_size": (3, 0)}),
        [
            ((2, 33, 4, 65), lambda x: x[..., :64]),
            ((2, 33, 4, 72), lambda x: x[..., 1:65]),
            ((70000, 2, 1, 64), lambda x: x),
        ],
    ):

        def attend(*inputs, view=view, options=options):
            return flash_attn.flash_attn_func(*map(view, inputs), **options)

        with sdpa_kernel(SDPBackend.MATH):
            expected = results(attend, *[shape] * 3, dtype=torch.bfloat16)
        assert_near(results(attend, *[shape] * 3, dtype=torch.bfloat16), expected, (options, shape))


def check_attention_compiles_into_one_graph():
    def model(*inputs):
        q, k, v = (each[..., 1:65] for each in inputs)  # not aligned
        return flash_attn.flash_attn_func(flash_attn.flash_attn_func(q, k, v, causal=True), k, v, window_size=(9, 0))

    run = partial(results, dtype=torch.bfloat16)
    shapes = [(2, 128, 4, 72)] * 3
    assert_near(run(torch.compile(model, fullgraph=True), *shapes), run(model, *shapes), "compiled")


def xformers(which):
    """The real package goes first, and leaves its results in a file."""
    from xformers import ops
    from xformers.ops.fmha import attn_bias as masks

    assert is_ours(ops.__file__) == (which == "stand-in")
    torch.manual_seed(1)
    blocks, found = masks.BlockDiagonalMask.from_seqlens([8, 8, 584]), {}
    ragged = masks.BlockDiagonalMask.from_seqlens([8, 8, 484], [8, 24, 568])
    for dtype in (torch.float16, torch.bfloat16):
        tensor = torch.randn(1, 4, 600, 600, device="cuda", dtype=dtype)
        for bias in (
            *(None, tensor, masks.LowerTriangularMask(), masks.LowerTriangularMaskWithTensorBias(tensor)),
            masks.LowerTriangularFromBottomRightMask(),
            masks.LowerTriangularFromBottomRightMask().make_local_attention(50),
            masks.LocalAttentionFromBottomRightMask(30, 20),
            *(blocks, blocks.make_causal(), blocks.make_local_attention(50)),
            *(ragged.make_causal_from_bottomright(), ragged.make_local_attention_from_bottomright(50)),
        ):
            attend = partial(ops.memory_efficient_attention, attn_bias=bias)
            name = type(bias).__name__
            shapes = (1, 500 if "BottomRight" in name else 600, 4, 64), (1, 600, 4, 64), (1, 600, 4, 64)
            with torch.set_grad_enabled("WithTensorBias" not in name):  # the real one has no backward pass for it
                found[f"{name} {dtype}"] = results(attend, *shapes, dtype=dtype)
        found[f"SwiGLU {dtype}"] = results(ops.SwiGLU(64, 128).to("cuda", dtype), (8, 64), dtype=dtype)
    if which == "real":
        return torch.save(found, "real.pt")
    for case, expected in torch.load("real.pt").items():
        assert_near(found[case], expected, case)

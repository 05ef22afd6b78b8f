"""The mismatches that onnx-fix leaves, each with its reason."""

import re
from dataclasses import dataclass

NAN, INFINITIES, HUGE = "NaN", "infinities", "huge"


@dataclass(frozen=True)
class Accepted:
    operators: str  # without namespace and overload; for a fault of a decomposition, the last part of the op_db name
    when: str
    reason: str
    triggers: tuple[str, ...] = ()  # none for a mismatch that the sweep does not provoke
    detail: str = ""  # a pattern that the mismatch's description has to match too

    def covers(self, mismatch):
        is_listed = not set(self.operators.split()).isdisjoint(mismatch.operator.split("."))
        return is_listed and mismatch.trigger in self.triggers and bool(re.search(self.detail, mismatch.detail))


ACCEPTED = [
    Accepted(
        "max min amax amin argmax argmin linalg_vector_norm scatter_reduce",
        "A maximum or minimum over a NaN mostly skips it. PyTorch gives the NaN, or its index.",
        "Looking for it would add a pass over the tensor to every pooling and decoding step.",
        (NAN,),
    ),
    Accepted(
        "max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices"
        " adaptive_max_pool2d adaptive_max_pool3d",
        "A NaN in a window is skipped, and a window of only -inf gives the lowest finite float.",
        "A second pooling would slow every convolutional network.",
        (NAN, INFINITIES),
    ),
    Accepted(
        "gelu",
        "On some CPUs PyTorch gives NaN for +inf, and the export gives +inf.",
        "The export is the more exact.",
        (INFINITIES,),
        "nan in PyTorch, inf in",
    ),
    Accepted(
        "conv2d convolution",
        "A weight that is NaN or infinite gives NaN where it meets the padding.",
        "Kernels differ in whether they multiply the padding, and any other graph is slower.",
        (NAN, INFINITIES),
    ),
    Accepted(
        "scaled_dot_product_attention",
        "NaN or an infinity in the inputs, or scores that overflow, can give NaN where PyTorch gives a number.",
        "It would take another pass over the scores.",
        (NAN, INFINITIES, HUGE),
    ),
    Accepted(
        "upsample_bilinear2d upsample_trilinear3d _upsample_bilinear2d_aa",
        "A pixel that is NaN or infinite spoils other neighbours than in PyTorch.",
        "It depends on whether a kernel multiplies by a weight of zero.",
        (NAN, INFINITIES),
    ),
    Accepted(
        "grid_sample grid_sampler grid_sampler_2d",
        "Coordinates that are huge or not finite read another pixel, 0 or NaN; such pixels spread differently.",
        "A guard on each coordinate would slow every warp.",
        (NAN, INFINITIES, HUGE),
    ),
    Accepted(
        "_fft_c2c _fft_c2r _fft_r2c stft",
        "NaN and infinities spread to other frequencies than in PyTorch.",
        "It depends on the kernel's algorithm.",
        (NAN, INFINITIES),
    ),
    Accepted(
        "_fft_c2c",
        "For a length that is no power of two, the error is a little above the tolerance.",
        "It is the runtime's kernel, and float64 would slow audio models.",
        ("plain", "large", HUGE),
        r"^\d of \d\d+ values differ, by up to \d",
    ),
    Accepted(
        "elu selu celu",
        "Just below 0, the error is about 1e-7 however small the result.",
        "A formula in place of the kernel would slow the activation.",
        ("small",),
    ),
    Accepted(
        "std std_mean var_mean native_layer_norm native_group_norm",
        "Above 1e19 a deviation is infinite, and the mean beside an infinity is infinite where PyTorch has NaN.",
        "PyTorch keeps a running mean, in float64 for a deviation. That would slow every variance.",
        (INFINITIES, HUGE),
    ),
    Accepted(
        "sinh",
        "Near ±89, PyTorch overflows a little early, and the export gives the finite value.",
        "The export is the more exact.",
        ("large",),
        r"inf in PyTorch, -?\d",
    ),
    Accepted(
        "lerp prod _softmax_backward_data linalg_vector_norm",
        "With operands that are infinite or near 1e20, one side has NaN or an infinity where the other has not.",
        "A guard would slow ordinary values, and PyTorch's own answer depends on its order of operations.",
        (INFINITIES, HUGE),
    ),
    Accepted(
        "einsum",
        "An int64 sum above 2^53 is rounded, as it is in `addbmm`.",
        "The runtime adds in float64, and an exact sum would slow every integer `einsum`.",
        ("above 2^53",),
    ),
    Accepted(
        "multi_margin_loss multilabel_margin_loss",
        "Scores that are NaN or infinite give NaN, where PyTorch's kernel skips the term.",
        "The export follows PyTorch's own decomposition.",
        (NAN, INFINITIES),
    ),
    Accepted(
        "unique_dim",
        "Slices that hold NaN are merged.",
        "ONNX gives NaN no order.",
        (NAN,),
    ),
    Accepted(
        "soft_margin_loss",
        "In float16, PyTorch overflows and the export gives the finite loss.",
        "PyTorch's own decomposition computes in float32.",
        ("plain",),
        r"^in the decomposition: 1 of 1 values .*\nat \[\]: inf in PyTorch, \d",
    ),
    Accepted(
        "sigmoid silu glu",
        "Far below 0 the error is about 1e-7 however small the result, so `log(sigmoid(x))` is -inf below -18.",
        "A formula in place of the kernel would slow every gate. `logsigmoid` is right.",
    ),
    Accepted(
        "matmul linear addmm einsum conv2d layer_norm group_norm",
        "Where PyTorch overflows too, one side has NaN and the other an infinity or a number.",
        "It depends on the order of a sum, and a guard would break the fused kernels.",
    ),
    Accepted(
        "mean var std",
        "Over a dynamic dimension that is 0 at run time, the result is 0 for NaN.",
        "A guard would add nodes to every pooling and normalisation with dynamic shapes.",
    ),
    Accepted(
        "prod",
        "Along a dynamic dimension, an integer product above 2^53 is rounded.",
        "It would put a loop into ordinary arithmetic on shapes.",
    ),
    Accepted(
        "where masked_fill add sub",
        "A chosen -0.0 becomes 0.0, and -0.0 + 0 stays -0.0.",
        "Keeping the sign would slow every mask, and keep additions that do nothing.",
    ),
    Accepted(
        "group_norm scaled_dot_product_attention",
        "From opsets 21 and 23, float64 has float32's precision. `group_norm` then also loses digits if the mean is "
        "hundreds of times the deviation.",
        "Another graph would lose the fused kernels.",
    ),
    Accepted(
        "upsample_bilinear2d",
        "A uint8 pixel can be off by 1.",
        "PyTorch rounds after each axis, and doing so would lose the kernel for bytes.",
    ),
    Accepted(
        "mul div",
        "With a float16 tensor, a 0-d float32 factor or a symbolic size is rounded to float16.",
        "It would put two casts around every such product.",
    ),
    Accepted(
        "logdet",
        "A determinant that overflows even with each row scaled to 1 gives an infinity.",
        "ONNX has no LU decomposition.",
    ),
    Accepted(
        "randint",
        "In a range wider than 2^53, some integers never come up.",
        "One float64 is drawn for each.",
    ),
    Accepted(
        "instance_norm",
        "Running statistics that the call updates are read with their old values.",
        "An ONNX model has no state.",
    ),
    Accepted(
        "embedding_bag",
        "The extra results that only the backward pass reads differ, as do those of the private attention operators.",
        "They differ between PyTorch's devices too, and no layer returns them.",
    ),
]


def others(outcome):
    """A sample's mismatches under onnx-fix that are not accepted."""
    return [each for each in outcome.fixed.mismatches if not any(entry.covers(each) for entry in ACCEPTED)]

"""The packages that need an NVIDIA GPU, by the names under which they are imported. Nothing here imports torch."""

# The feature cuda-libs has a stand-in for each, in its folder `packages`.
COVERED = frozenset(
    {"apex", "dropout_layer_norm", "flash_attn", "pynvml", "rotary_emb", "triton", "xentropy_cuda_lib", "xformers"}
)

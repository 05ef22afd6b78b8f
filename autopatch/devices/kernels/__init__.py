"""What GPUs have fused kernels for, in plain PyTorch. These are the defaults of `Accelerator`.

Like fused kernels, they take no notice of autocast, sum in float32 or better, and answer in the type of their input.
"""

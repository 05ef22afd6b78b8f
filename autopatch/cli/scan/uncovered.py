"""The packages that need an NVIDIA GPU and have no stand-in, by the names under which they are imported."""

# As their makers publish them they need a GPU: NVIDIA's, or for some also AMD's. Packages that can work on a CPU, such
# as bitsandbytes, DALI, deepspeed and numba, do not belong here.
NOT_COVERED = frozenset(
    {
        # CUDA from Python
        *("cupy", "cupyx", "pycuda", "cutlass", "cudnn", "py3nvml", "nvidia_smi"),
        *("cuda.bindings", "cuda.core", "cuda.cuda", "cuda.cudart", "cuda.nvrtc"),
        # NVIDIA's libraries
        *("transformer_engine", "tensorrt", "tensorrt_llm", "torch_tensorrt", "torch2trt"),
        *("cudf", "cuml", "cugraph", "rmm", "nvdiffrast", "tinycudann"),
        # Kernels for language models
        *("mamba_ssm", "selective_scan_cuda", "causal_conv1d", "causal_conv1d_cuda"),
        *("flashinfer", "sageattention", "deep_gemm", "deep_ep", "exllamav2"),
        # Extensions of flash-attention and of apex
        *("flash_attn_cuda", "flash_attn_2_cuda", "flash_attn_3", "flash_attn_interface", "fused_dense_lib"),
        *("amp_C", "fused_layer_norm_cuda", "fused_weight_gradient_mlp_cuda"),
        *("scaled_masked_softmax_cuda", "scaled_upper_triang_masked_softmax_cuda"),
        # Kernels for vision
        *("diff_gaussian_rasterization", "simple_knn", "MultiScaleDeformableAttention"),
    }
)

"""transformers imports this before it asks `torch.npu`."""

npu_fusion_attention = None

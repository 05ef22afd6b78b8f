"""What FlashAttention writes in Triton. Nothing here needs it."""

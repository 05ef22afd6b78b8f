"""The translation of CUDA calls for whichever accelerator `target` gives. Its manifest is `_shared.CUDA`."""

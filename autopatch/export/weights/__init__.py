"""Keep the memory of large tensors in a temporary file instead of RAM."""

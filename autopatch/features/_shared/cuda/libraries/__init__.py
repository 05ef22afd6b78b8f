"""Libraries that choose a device themselves. They get the truth about CUDA, so what they are given is translated."""

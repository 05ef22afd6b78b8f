"""Where the collectives are, as the targets of a patch."""

C10D = "torch.distributed.distributed_c10d"


def in_both_modules(*names: str) -> list[str]:
    """`torch.distributed` has its own reference to each function of c10d."""
    return [f"{module}:{name}" for module in (C10D, "torch.distributed") for name in names]

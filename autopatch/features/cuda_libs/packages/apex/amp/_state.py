"""What `initialize` has chosen. Programs read and set the loss scale here, so the names are the real package's."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch

_FIRST_SCALE = 2.0**16
_GROWTH_INTERVAL = 2000  # steps without an overflow


@dataclass(frozen=True)
class Properties:
    opt_level: str | None = None
    enabled: bool = True
    cast_model_type: Any = None
    patch_torch_functions: bool = False
    keep_batchnorm_fp32: bool | None = None
    master_weights: bool | None = None
    loss_scale: float | str = 1.0


_LEVELS = {
    "O0": Properties("O0", True, torch.float32, master_weights=False),
    "O1": Properties("O1", patch_torch_functions=True, loss_scale="dynamic"),
    "O2": Properties("O2", True, torch.float16, keep_batchnorm_fp32=True, master_weights=True, loss_scale="dynamic"),
    "O3": Properties("O3", True, torch.float16, keep_batchnorm_fp32=False, master_weights=False),
}


def choose_properties(opt_level: str, **overrides: Any) -> Properties:
    """A level's properties, except for the overrides that are not None. Those from a command line may be strings."""
    if opt_level not in _LEVELS:
        raise RuntimeError(f"opt_level must be one of {', '.join(_LEVELS)}, with the letter O, not {opt_level!r}")
    given = {name: value for name, value in overrides.items() if value is not None}
    if "keep_batchnorm_fp32" in given:
        if (keeps := str(given["keep_batchnorm_fp32"])) not in ("True", "False"):
            raise ValueError(f"keep_batchnorm_fp32 must be True, False or None, not {keeps!r}")
        given["keep_batchnorm_fp32"] = keeps == "True"
    if given.get("loss_scale", "dynamic") != "dynamic":
        given["loss_scale"] = float(given["loss_scale"])
    chosen = replace(_LEVELS[opt_level], **given)
    casts_weights = chosen.cast_model_type not in (None, False, torch.float32)
    if opt_level == "O1" and (casts_weights or given.keys() & {"keep_batchnorm_fp32", "master_weights"}):
        raise RuntimeError("O1 keeps float32 weights: cast_model_type, keep_batchnorm_fp32 and master_weights need O2")
    if opt_level != "O1" and chosen.patch_torch_functions:
        raise RuntimeError("patch_torch_functions needs opt_level O1")
    return chosen


class LossScaler:
    def __init__(self, loss_scale: float | str, lowest: float | None, highest: float) -> None:
        self.dynamic = loss_scale == "dynamic"
        self._loss_scale = min(_FIRST_SCALE, highest) if self.dynamic else float(loss_scale)
        self._lowest, self._highest = lowest or 0.0, highest
        self._unskipped = 0
        self._has_overflow = False

    def loss_scale(self) -> float:
        return self._loss_scale

    def look_for_overflow(self, gradients: list[Any]) -> None:
        if self.dynamic and gradients:
            values = [each.coalesce().values() if each.is_sparse else each for each in gradients]
            are_finite = torch.stack([each.isfinite().all().to(values[0].device) for each in values])
            self._has_overflow |= not are_finite.all()

    def update_scale(self) -> bool:
        """Whether the step must be skipped."""
        overflowed, self._has_overflow = self._has_overflow, False
        self._unskipped = 0 if overflowed else self._unskipped + 1
        if overflowed:
            self._loss_scale = max(self._lowest, self._loss_scale / 2)
        elif self.dynamic and self._unskipped >= _GROWTH_INTERVAL:
            self._loss_scale, self._unskipped = min(self._highest, self._loss_scale * 2), 0
        return overflowed


@dataclass
class AmpState:
    opt_properties: Properties | None = None
    loss_scalers: list[LossScaler] = field(default_factory=list)
    verbosity: int = 1
    device_type: str = "cpu"
    half: Any = torch.float16
    casts: bool = False  # O1 is on, and this is no block of `disable_casts`


_amp_state = AmpState()

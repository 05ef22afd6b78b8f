"""torch.compile reads the program's bytecode, and works out some answers without calling anything."""

from typing import Any

from autopatch.engine.patch import patch
from autopatch.features.cuda.target import Function, believes_in_cuda, stands_down, target


@patch("torch._dynamo.variables.tensor:TensorVariable.method_attr_is_cuda", requires="torch>=2.3", unless=stands_down)
def compiled_is_cuda(original: Function, self: Any, /, tx: Any) -> Any:
    """Give `is_cuda` the same value in compiled code as outside it.

    Why: otherwise compiling a function could change the branch that it takes.
    """
    if self.device is not None and self.device.type == target() and believes_in_cuda(tx.f_globals):
        from torch._dynamo.variables import ConstantVariable

        return ConstantVariable.create(True)
    return original(self, tx)

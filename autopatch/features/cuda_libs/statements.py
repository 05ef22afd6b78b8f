from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.cuda_libs.finder import hide_if_loaded


@patch("builtins:__import__")
def hide_from_import_statements(
    original: Function, /, name: Any, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    """Once the program has imported a stand-in, fail `import triton` and the like in torch and its kin.

    Why: Python would hand them the stand-in from `sys.modules`, and torch.compile would generate kernels for it.
    """
    if not level and fromlist != []:  # native code passes a list, as pickle does for the program's classes
        hide_if_loaded(name)
    try:
        return original(name, globals, locals, fromlist, level)
    except BaseException as error:
        # Or this frame would stand between every two modules of a failed import's traceback.
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        raise

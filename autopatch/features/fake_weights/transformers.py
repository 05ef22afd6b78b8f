from typing import Any

from autopatch.compat.torch_export import FILLS_FAKE_WEIGHTS
from autopatch.engine.patch import Function, patch
from autopatch.features._shared.fake_mode import in_fake_mode


@patch("transformers.core_model_loading:spawn_materialize", unless=FILLS_FAKE_WEIGHTS.unmet)
def load_in_this_thread(spawn: Function, /, thread_pool: Any, *args: Any, **kwargs: Any) -> Any:
    """Under `FakeTensorMode`, keep `from_pretrained` from loading weights in other threads.

    Why: the mode holds only in the thread that entered it.
    """
    return spawn(None if in_fake_mode() else thread_pool, *args, **kwargs)

from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.storage import writes


@patch("multiprocessing.queues:SimpleQueue.put", "multiprocessing.queues:Queue.put")
def queue_put(put: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Upload the files whose native writers have been dropped, before another process hears of them.

    Why: a pool kills its workers as soon as it has their results.
    """
    if writes.has_drafts():
        writes.drafts.finish_dropped()
    return put(self, *args, **kwargs)

"""A draft that native code writes from start to end, such as a video. It is whole only once it is closed."""

from autopatch.storage.location import Location
from autopatch.storage.writes.draft import Draft, State
from autopatch.storage.writes.spool import Spool


class Output(Draft):
    """Until then it follows renames, gives way to a later write or a delete, and outlasts a kill."""

    is_native = True

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self.damage.is_exposed = True

    def take_spool(self) -> Spool | None:
        """End the draft, and leave the sending to the caller. None if the file has been deleted or replaced."""
        with self._lock:
            if self.done:
                return None
            self.damage.check()
            self._become(State.FINISHED)
            return self.spool

    def finish_at_exit(self) -> None:
        """If nobody has taken the spool by now, the file is not whole, and it is left to `recover`."""

    def _is_open(self) -> bool:
        return True

import os
from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.storage.errors import check_writable
from autopatch.storage.location import anchored, locate_url


@patch("pandas.io.common:_get_filepath_or_buffer")
def pandas_addresses(original: Function, /, filepath_or_buffer: Any, *args: Any, **kwargs: Any) -> Any:
    """Refuse to write to a web address, and read one that `Path` has respelt. pandas fetches the others itself.

    Why: it downloads the address and writes to that copy in memory, so `to_csv` loses its data in silence.
    """
    if (location := locate_url(filepath_or_buffer)) and location.is_web:
        if set(args[2] if len(args) > 2 else kwargs.get("mode", "r")) & set("wax+"):
            check_writable(location)
        if not os.fsdecode(filepath_or_buffer).lower().startswith(("http://", "https://")):
            filepath_or_buffer = anchored(location.url)
    return original(filepath_or_buffer, *args, **kwargs)

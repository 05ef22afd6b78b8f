"""Print as JSON what `autopatch explain NAME` says, for each name given. One process, for there are hundreds."""

import contextlib
import importlib.metadata
import io
import json
import sys

(command,) = importlib.metadata.entry_points(group="console_scripts", name="autopatch")
main = command.load()

said = {}
for name in sys.argv[1:]:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = main(["explain", name])
    said[name] = output.getvalue() if status == 0 else ""
print(json.dumps(said))

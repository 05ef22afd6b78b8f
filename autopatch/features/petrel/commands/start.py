"""The script that becomes the runner. Its first argument is the descriptor of its settings."""

import json
import os
import sys

if __name__ == "__main__":
    descriptor = int(sys.argv[1])
    # Not `read`: the runners of one shell line share the file's position.
    settings = json.loads(os.pread(descriptor, os.fstat(descriptor).st_size, 0))
    sys.path += settings["path"]
    programs_environment = dict(os.environ)
    os.environ.clear()
    os.environ.update(settings["environment"])

    from autopatch.features.petrel.commands import runner

    runner.main(sys.argv[2:], settings, programs_environment)

"""Stands for pdsh, mpirun and srun, and records its arguments in the file `calls`.

As pdsh with RUN set, it runs the command here, with as bare an environment as ssh gives.
"""

import json
import os
import re
import subprocess
import sys

with open("calls", "a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
if "RUN" in os.environ:
    command = " ".join(sys.argv[sys.argv.index("-w") + 2 :])
    command = re.sub("%([%hnu])", lambda match: "%" if match[1] == "%" else "0", command)
    bare = {name: os.environ[name] for name in ("PATH", "HOME", "AWS_ENDPOINT_URL", "AWS_EC2_METADATA_DISABLED")}
    sys.exit(subprocess.run(["sh", "-c", command], env=bare).returncode)

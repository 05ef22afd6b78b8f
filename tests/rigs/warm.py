"""Runs each program in a fork of an interpreter that has done its imports, which are most of a small program's cost.

The fork ends as any interpreter does. Children that it spawns start cold.
"""

import json
import subprocess
import threading

from tests.rigs.runner import Runner

# The program takes the place of this one, in `__main__`.
_SERVER = """
def next_program():
    import csv, gc, gzip, json, logging, multiprocessing.connection, os, pickle, sys

    if os.environ.get("AUTOPATCH"):
        import autopatch.storage.recovery, autopatch.storage.files, encodings.idna, platformdirs
    gc.freeze()
    for line in sys.stdin:
        if not (pid := os.fork()):
            sys.argv, environment, folder, stderr = json.loads(line)
            os.environ.clear(), os.environ.update(environment), os.chdir(folder)
            os.dup2(os.open(stderr, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
            return sys.argv[0]
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
    os._exit(0)

__file__ = next_program()
with open(__file__) as source:
    exec(source.read())
"""


class WarmRunner(Runner):
    """For programs that print nothing."""

    _this_thread = threading.local()

    def __call__(self, program, *args, features=None, env=None, check=False):
        servers = vars(self._this_thread)
        if str(features) not in servers:
            options = {"stdin": subprocess.PIPE, "stderr": None, "cwd": self.folder.parent}
            servers[str(features)] = self.start(["-c", _SERVER], features=features, **options)
        server, script, stderr = servers[str(features)], self.folder / "script.py", self.folder / "stderr"
        script.write_text(program)
        job = [[script, *args], self.environment(features, env), self.cwd, stderr]
        print(json.dumps(job, default=str), file=server.stdin, flush=True)
        status = int(server.stdout.readline())
        return subprocess.CompletedProcess(args, status, "", stderr.read_text())

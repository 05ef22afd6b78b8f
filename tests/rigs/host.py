"""The interpreter's side of cases.py and warm.py. It runs under the features that a test has turned on.

host.py run FILE FUNCTION ARGUMENTS...    run one case
host.py serve SOCKET IMPORTS              do the imports, then fork for each job that arrives
"""

import os
import sys
import types


def run(file, function, *arguments):
    """Run the file as `python FILE ARGUMENTS...` would, and then call the function, if one is named."""
    sys.argv = [file, *arguments]
    sys.path.insert(0, os.path.dirname(file))
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = file
    with open(file, "rb") as source:
        code = compile(source.read(), file, "exec")
    exec(code, vars(main))
    if function:
        getattr(main, function)(*arguments)


def serve(descriptor, imports):
    """Returns in each fork, with the arguments for `run`, so that the fork ends as any interpreter does."""
    import gc
    import json
    import socket

    gc.disable()  # imports make little garbage, and looking for it takes a fifth of their time
    exec(imports, {})
    gc.freeze()  # or each fork's first collection would copy the whole heap
    gc.enable()
    sys.stdout.flush()
    with socket.socket(fileno=int(descriptor)) as channel:
        channel.set_inheritable(False)
        channel.send(b"ready")
        while True:
            job, outputs, _, _ = socket.recv_fds(channel, 1 << 17, 2)
            if not job:
                os._exit(0)
            if not (pid := os.fork()):
                return move_in(outputs, *json.loads(job))
            for each in outputs:
                os.close(each)
            channel.send(b"%d" % pid)
            channel.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def move_in(outputs, arguments, variables, folder):
    os.setsid()
    for number, each in enumerate(outputs, 1):
        os.dup2(each, number)
        os.close(each)
    os.environ.update(variables)
    os.chdir(folder)
    return arguments


if __name__ == "__main__":
    del sys.path[0]  # the rigs must not hide a library of the same name
    _, command, *rest = sys.argv
    run(*(serve(*rest) if command == "serve" else rest))

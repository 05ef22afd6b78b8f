import json
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent
BIG_EXPORT = HERE.parents[1] / "workloads/big_export.py"


def test_the_script_cannot_tell(run):
    stock, in_ram = json.loads(run(HERE / "script.py").stdout.splitlines()[-1])
    result = run(HERE / "script.py", features="lowmem", env={"AUTOPATCH_STRICT": 1})
    seen, in_files = json.loads(result.stdout.splitlines()[-1])
    assert seen == stock
    assert len(in_files) == 11 and in_files == dict.fromkeys(in_files, True) and not any(in_ram.values())
    assert (
        "the legacy format is loaded into RAM" in result.stderr and "compressed checkpoint is loaded" in result.stderr
    )


def test_a_model_larger_than_the_process_may_allocate_exports_both_ways(run):
    limit, shape = 600 * 2**20, (2048, 40)
    assert 4 * shape[0] ** 2 * shape[1] > limit

    def step(name, features=None, **options):
        options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
        return run(BIG_EXPORT, name, ".", *shape, features=features, env={"OPENBLAS_NUM_THREADS": 1}, **options)

    step("make", "lowmem")
    assert "can't allocate memory" in step("real", check=False).stderr
    step("real", "lowmem")
    step("fake", "fake-weights")
    assert run(BIG_EXPORT, "compare", ".", *shape).stdout == "RESULT both match\n"
    for file in run.cwd.iterdir():
        file.unlink()


def test_temporary_files_are_freed_and_vanish_after_a_kill(run):
    code = """
        import os, sys, torch

        def reserved():
            paths = (f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd"))
            return sum(os.stat(path).st_blocks for path in paths if "scratch" in os.path.realpath(path)) * 512 >> 20

        first, second = (torch.nn.Linear(1024, 1024) for _ in range(2))
        print(reserved())
        del first
        print(reserved(), flush=True)
        sys.stdin.read()
    """
    with run.start(code, features="lowmem", stdin=subprocess.PIPE) as process:
        sizes = [process.stdout.readline() for _ in range(2)]
        process.send_signal(signal.SIGKILL)
    assert sizes == ["8\n", "4\n"]
    assert [path for path in run.cache.rglob("*") if not path.is_dir()] == []


def test_a_full_disk_is_an_error_and_a_cache_in_ram_is_named(run):
    """In a mount namespace of its own, with a cache folder of 6 MB."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    script = run.folder / "fill.py"
    script.write_text(
        "import errno, torch\n"
        "layer = torch.nn.Linear(1024, 1024)\n"
        "try:\n"
        "    torch.nn.Linear(1024, 1024)\n"
        "except OSError as error:\n"
        "    print(error.errno == errno.ENOSPC, error.strerror, layer.weight.isfinite().all().item())\n"
    )
    run.cache.mkdir()
    mount = 'mount -t tmpfs -o size=6m none "$AUTOPATCH_CACHE_DIR" && exec "$0" "$1"'
    result = run(["-rm", "sh", "-c", mount, sys.executable, script], python="unshare", features="lowmem")
    assert result.stdout.startswith(f"True no space left in the cache folder {run.cache}") and "True\n" in result.stdout
    assert "is in RAM (tmpfs)" in result.stderr


def test_on_another_platform_it_runs_as_stock_and_says_why(run):
    code = """
        import sys, torch
        sys.platform = "darwin"
        print(torch.nn.Linear(1024, 1024).weight.untyped_storage().resizable())
    """
    result = run(code, features="lowmem")
    assert result.stdout == "True\n" and "weights stay in RAM: keeping them in files needs Linux" in result.stderr

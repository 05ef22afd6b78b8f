import collections
import json
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rigs.cases import Program
from tests.rigs.runner import Runner

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent
BIG_EXPORT = HERE.parents[1] / "workloads/big_export.py"
PROGRAMS = HERE / "programs"
MOVING = Program(__file__, "programs/moving.py")
STEPS = ["random stream", "eager", "exported", "apart", "saved over", "cast", "safetensors", "slices", "compiled"]
STEPS += ["pretrained torch.float32", "pretrained torch.bfloat16", "other formats", "RuntimeError", "ValueError"]
STEPS += ["forked under a limit", "forked", "forked again", "after the forks"]

Observed = collections.namedtuple("Observed", "seen in_files stderr")


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    """What the script saw and where its weights lay, in stock and with the feature. Its steps build on each other."""

    def observe(**options):
        result = Runner(tmp_path_factory.mktemp("lowmem"), quick_imports=True)(PROGRAMS / "observant.py", **options)
        return Observed(*json.loads(result.stdout.splitlines()[-1]), result.stderr)

    return observe(), observe(features="lowmem", env={"AUTOPATCH_STRICT": 1})


@pytest.mark.parametrize("step", STEPS)
def test_the_script_cannot_tell(observed, step):
    stock, ours = observed
    assert ours.seen[step] == stock.seen[step]


def test_every_step_is_compared(observed):
    assert [list(each.seen) for each in observed] == [STEPS, STEPS]


def test_the_weights_lie_in_files(observed):
    stock, ours = observed
    assert len(ours.in_files) == 11 and ours.in_files == dict.fromkeys(ours.in_files, True)
    assert not any(stock.in_files.values())


@pytest.mark.parametrize("warning", ["the legacy format is loaded into RAM", "compressed checkpoint is loaded"])
def test_what_stays_in_ram_is_named(observed, warning):
    assert warning in observed[1].stderr


@pytest.mark.parametrize(
    "case",
    [
        MOVING.a_storage_that_the_program_holds,
        MOVING.flags_and_layouts,
        MOVING.while_torchscript_traces,
        MOVING.values_that_share_a_byte,
    ],
    ids=str,
)
def test_an_unusual_tensor(run, case):
    run(case, features="lowmem", env={"AUTOPATCH_STRICT": 1})


@pytest.mark.quick_imports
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
    with run.start(PROGRAMS / "scratch.py", features="lowmem", stdin=subprocess.PIPE) as process:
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

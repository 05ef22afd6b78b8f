"""DeepSpeed's launcher, with stand-ins for pdsh, mpirun and srun that connect nowhere."""

import json
import os
import sys
from pathlib import Path

import pytest

from autopatch.features import BUILT_IN
from tests.rigs.cases import Program
from tests.rigs.petreloss import write_conf

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]

LAUNCHING = Program(__file__, "programs/launching.py")
AWKWARD = """a b;c 'd' "e" $HOME `echo f` 100%h,\\"""


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    source = (Path(__file__).with_name("programs") / "remote_shell.py").read_text()
    for name in ("pdsh", "mpirun", "ompi_info", "srun", "sinfo"):
        (folder / name).write_text(f"#!{sys.executable} -IS\n{source}")
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture
def launcher(run, tools):
    """The arguments for a job on one other node."""
    (run.folder / "hosts").write_text("127.0.0.1 slots=1\n")
    run.env |= {"PATH": f"{tools}{os.pathsep}{run.env['PATH']}", "DS_ACCELERATOR": "cpu"}
    return ["--hostfile", run.folder / "hosts", "--force_multi", "--no_ssh_check", "--master_addr", "127.0.0.1"]


@pytest.fixture
def launch(run, launcher):
    """Gives the arguments with which the launcher called its tool."""

    def launch(case, *args):
        run(case, *args, *launcher, features="cpu,s3 ", env={"AUTOPATCH_NOTE": AWKWARD})
        (call,) = (run.cwd / "calls").read_text().splitlines()
        return json.loads(call)

    return launch


def test_a_rank_on_another_node_gets_the_features_and_no_secret(launcher, run, bucket):
    write_conf(run.home / "petreloss.conf", bucket.endpoint)
    script = run.folder / "rank.py"
    script.write_text(f"import json, os\nopen('{bucket.url}/seen', 'w').write(json.dumps(dict(os.environ)))")
    plain = {"AUTOPATCH_NOTE": AWKWARD, "AUTOPATCH_CACHE_SIZE": "1 GB"}
    secrets = {"AUTOPATCH_API_TOKEN": "hunter2", "AUTOPATCH_PROXY": "http://me:hunter2@127.0.0.1:9"}
    code = "from deepspeed.launcher.runner import main; main()"
    done = run(code, *launcher, script, features="petrel; s3", env=plain | secrets | {"RUN": 1})

    seen = {name: value for name, value in json.loads(bucket.get("seen")).items() if name.startswith("AUTOPATCH")}
    assert seen == plain | {"AUTOPATCH": "petrel; s3", "AUTOPATCH_CACHE_DIR": str(run.cache)}
    shown = done.stdout + done.stderr + (run.cwd / "calls").read_text()
    assert "hunter2" not in shown and run.env["AWS_SECRET_ACCESS_KEY"] not in shown
    assert all(f"{name} may hold a secret" in done.stderr for name in secrets)


@pytest.mark.parametrize("name", ["openmpi", "mpich"])
def test_mpi_gets_the_variables_as_assignments(launch, name):
    assert {"AUTOPATCH=cpu,s3 ", f"AUTOPATCH_NOTE={AWKWARD}"} <= set(launch(LAUNCHING.launch, name))


def test_intel_mpi_gets_the_variables_as_pairs(launch):
    impi = launch(LAUNCHING.launch, "impi")
    assert impi[impi.index("AUTOPATCH_NOTE") + 1] == AWKWARD


def test_slurm_exports_everything_itself(launch):
    slurm = launch(LAUNCHING.launch, "slurm")
    assert "--export=ALL" in " ".join(slurm) and "AUTOPATCH" not in " ".join(slurm)


@pytest.mark.parametrize("feature", BUILT_IN)
def test_every_feature_passes_the_variables_on(launch, feature):
    assert "export AUTOPATCH='cpu,s3 ';" in " ".join(launch(LAUNCHING.launch_with_only, feature))


def test_nothing_is_passed_on_once_disabled(launch):
    off = launch(LAUNCHING.launch_when_disabled)
    assert "AUTOPATCH" not in " ".join(off)

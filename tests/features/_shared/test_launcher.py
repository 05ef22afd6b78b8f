"""DeepSpeed's launcher, with stand-ins for pdsh, mpirun and srun that connect nowhere."""

import json
import os
import sys

import pytest

from autopatch.features import BUILT_IN
from tests.rigs.petreloss import write_conf

pytestmark = pytest.mark.slow

# Records its arguments. As pdsh with RUN set, it runs the command here, with as bare an environment as ssh gives.
STAND_IN = f"""#!{sys.executable} -IS
import json, os, re, subprocess, sys
with open(os.environ["CALLS"], "a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
if "RUN" in os.environ:
    command = " ".join(sys.argv[sys.argv.index("-w") + 2 :])
    command = re.sub("%([%hnu])", lambda match: "%" if match[1] == "%" else "0", command)
    bare = {{name: os.environ[name] for name in ("PATH", "HOME", "AWS_ENDPOINT_URL", "AWS_EC2_METADATA_DISABLED")}}
    sys.exit(subprocess.run(["sh", "-c", command], env=bare).returncode)
"""
AWKWARD = """a b;c 'd' "e" $HOME `echo f` 100%h,\\"""


@pytest.fixture
def launcher(run):
    """The arguments for a job on one other node."""
    tools = run.folder / "bin"
    tools.mkdir()
    for name in ("pdsh", "mpirun", "ompi_info", "srun", "sinfo"):
        (tools / name).write_text(STAND_IN)
        (tools / name).chmod(0o755)
    (run.folder / "hosts").write_text("127.0.0.1 slots=1\n")
    run.env |= {"PATH": f"{tools}{os.pathsep}{run.env['PATH']}", "CALLS": run.folder / "calls", "DS_ACCELERATOR": "cpu"}
    return ["--hostfile", run.folder / "hosts", "--force_multi", "--no_ssh_check", "--master_addr", "127.0.0.1"]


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
    shown = done.stdout + done.stderr + (run.folder / "calls").read_text()
    assert "hunter2" not in shown and run.env["AWS_SECRET_ACCESS_KEY"] not in shown
    assert all(f"{name} may hold a secret" in done.stderr for name in secrets)


def test_every_launcher_with_every_feature(launcher, run):
    code = """
        import autopatch, sys
        from autopatch.features import BUILT_IN
        from deepspeed.launcher.runner import main

        def launch(name):
            main([*sys.argv[1:], "--launcher", name, "train.py"])

        for name in ("openmpi", "mpich", "impi", "slurm"):
            launch(name)
        autopatch.disable()
        launch("pdsh")
        for feature in BUILT_IN:
            with autopatch.enabled(feature):
                launch("pdsh")
    """
    run(code, *launcher, features="cpu,s3 ", env={"AUTOPATCH_NOTE": AWKWARD})
    openmpi, mpich, impi, slurm, off, *each_feature = map(json.loads, (run.folder / "calls").read_text().splitlines())

    for arguments in (openmpi, mpich):
        assert {"AUTOPATCH=cpu,s3 ", f"AUTOPATCH_NOTE={AWKWARD}"} <= set(arguments)
    assert impi[impi.index("AUTOPATCH_NOTE") + 1] == AWKWARD
    assert "--export=ALL" in " ".join(slurm) and "AUTOPATCH" not in " ".join(slurm)
    assert ["export AUTOPATCH='cpu,s3 ';" in " ".join(each) for each in each_feature] == [True] * len(BUILT_IN)
    assert "AUTOPATCH" not in " ".join(off)

import pytest

# A file for the rendezvous, because torch's TCP store would listen on every interface.
LAUNCH = "-m torch.distributed.run --nproc-per-node 2 --local-addr 127.0.0.1 --rdzv-backend c10d".split()  # noqa: SIM905
WORKER = "import os, pathlib, toy; pathlib.Path('rank-' + os.environ['RANK']).write_text(toy.greet())"


@pytest.mark.slow
@pytest.mark.quick_imports
@pytest.mark.parametrize(("features", "expected"), [("shout", "HELLO YOU"), (None, "hello you")])
def test_every_torchrun_worker_is_patched(run, toys, features, expected):
    rendezvous = ["--rdzv-conf", "store_type=file", "--rdzv-endpoint", run.folder / "store"]
    worker = toys.write("worker.py", WORKER)
    run([*LAUNCH, *rendezvous, worker], features=features, env={"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"})
    assert {path.name: path.read_text() for path in run.cwd.iterdir()} == {"rank-0": expected, "rank-1": expected}

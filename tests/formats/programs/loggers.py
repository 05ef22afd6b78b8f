"""Each case imports its own library, in a new interpreter."""

import os
import signal
import tempfile
import time
from pathlib import Path

ROOT = os.environ.get("ROOT")


def tensorboardx():
    import numpy as np
    from tensorboardX import SummaryWriter

    with SummaryWriter(f"{ROOT}/closed") as writer:
        writer.add_scalar("loss", 0.5, 1)
        writer.add_scalars("group", {"a": 1, "b": 2}, 1)
        writer.add_embedding(np.eye(2), metadata=["x", "y"])
    (events,) = Path(ROOT, "closed").glob("events.*")
    print(b"loss" in events.read_bytes(), Path(ROOT, "closed/00000/default/metadata.tsv").read_text())
    SummaryWriter(Path(ROOT, "open")).add_text("note", "never closed")


def mlflow_store():
    import mlflow

    mlflow.set_tracking_uri(f"{ROOT}/text")
    mlflow.set_experiment("first")
    with mlflow.start_run() as run:
        mlflow.log_param("rate", 0.1)
        for step in range(2):
            mlflow.log_metric("loss", 1 / (step + 1), step)
        mlflow.log_text("hello", "notes/a b.txt")
    client, run_id = mlflow.MlflowClient(), run.info.run_id
    print([each.value for each in client.get_metric_history(run_id, "loss")])
    print([(each.data.params, each.info.status) for each in mlflow.search_runs(output_format="list")])
    print([each.path for each in client.list_artifacts(run_id, "notes")])
    copy = mlflow.artifacts.download_artifacts(run_id=run_id, artifact_path="notes/a b.txt")
    print(Path(copy).read_text(), "s3:" in copy)
    print(mlflow.MlflowClient(f"{ROOT}/text").create_registered_model("best").name)
    mlflow.set_tracking_uri(Path(ROOT, "path"))
    print(mlflow.get_experiment("0").name)


def mlflow_default():
    """`./mlruns` is mapped, and only petreloss.conf knows the server."""
    import mlflow
    from lightning.pytorch.loggers import MLFlowLogger

    logger = MLFlowLogger(save_dir=f"{ROOT}/lightning")
    logger.log_metrics({"loss": 2.0}, step=1)
    logger.experiment.log_text(logger.run_id, "lightning", "name.txt")
    logger.finalize()
    assert logger.experiment.get_run(logger.run_id).data.metrics == {"loss": 2.0}

    mlflow.set_tracking_uri("./mlruns")
    for name, artifacts in [("beside", None), ("plain", f"{ROOT}/plain"), ("cluster", f"lab:{ROOT}/cluster")]:
        with mlflow.start_run(experiment_id=mlflow.create_experiment(name, artifacts)):
            mlflow.log_text(name, "name.txt")
            assert mlflow.artifacts.load_text(mlflow.get_artifact_uri("name.txt")) == name
    mlflow.set_tracking_uri(None)
    mlflow.start_run()
    mlflow.log_param("unended", 1)


def train(name, **options):
    import wandb

    run = wandb.init(id=name, **options)
    for step in range(3):
        run.log({f"loss of {name}": step})
    Path(run.dir, "model.bin").write_text(name)
    return run


def wandb_runs():
    os.makedirs(ROOT)
    run = train("finished", dir=ROOT, resume="auto")
    Path(ROOT, "best.pt").write_text("weights")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "notes.txt").write_text("notes")
        run.save(f"{folder}/notes.txt", base_path=folder)
        run.finish()
        (saved,) = Path(ROOT, "wandb").glob("offline-run-*-finished")
        print([(saved / "files" / name).read_text() for name in ("model.bin", "notes.txt")])
    print((saved / "run-finished.wandb").read_bytes().count(b"loss of finished") >= 3)
    print(os.path.exists(f"{ROOT}/wandb/wandb-resume.json"))
    run = train("crashed", dir=Path(ROOT))
    run.save(f"{ROOT}/best.pt", base_path=ROOT)
    raise ZeroDivisionError


def wandb_everywhere():
    """`./wandb` is mapped."""
    train("mapped").finish()
    if not (child := os.fork()):
        train("forked", dir=f"{ROOT}/child")
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    os.makedirs(f"{ROOT}/cwd")
    os.chdir(f"{ROOT}/cwd")
    train("inside", dir=".")


def wandb_killed():
    run = train("killed", dir=ROOT)
    while not list(Path(ROOT, "wandb").glob("*/files/model.bin")):
        time.sleep(0.1)
    Path(run.dir, "last.bin").write_text("last")
    with open(Path(run.dir, "../logs/debug.log"), "a") as log:
        log.write("last words")
    os.kill(os.getpid(), signal.SIGKILL)


def wandb_outage():
    import wandb

    try:
        wandb.init(dir="s3://no-such-bucket/run")
    except Exception as error:
        print(error, error.__cause__, flush=True)
    run = train("stranded", dir=ROOT)
    print("started", flush=True)
    input()
    for index in range(70):  # more than can be in the spool at once
        Path(run.dir, f"{index}.png").write_text("image")

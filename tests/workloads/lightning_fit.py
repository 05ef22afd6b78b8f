"""Train with Lightning, stop, resume, and read back its logs and a profiler's trace. Usage: lightning_fit.py ROOT"""
import csv
import glob
import gzip
import hashlib
import json
import os
import sys

import lightning as L
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

ROOT = sys.argv[1]


class Model(L.LightningModule):
    def __init__(self, width=8):
        super().__init__()
        self.save_hyperparameters()
        self.net = torch.nn.Sequential(torch.nn.Linear(4, width), torch.nn.Tanh(), torch.nn.Linear(width, 1))
        self.epochs = []

    def on_train_epoch_start(self):
        self.epochs.append(self.current_epoch)

    def training_step(self, batch):
        loss = (self.net(batch) - batch.sum(1, keepdim=True)).square().mean()
        self.log("loss", loss, on_step=True, on_epoch=True)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.02)


def fit(name, epochs, ckpt_path=None, save_last=True):
    torch.manual_seed(0)
    data, model = torch.utils.data.DataLoader(torch.randn(32, 4), batch_size=8), Model()
    checkpoints = ModelCheckpoint(f"{ROOT}/{name}/checkpoints", "{epoch}", "loss_epoch", save_top_k=2, save_last=save_last)
    loggers = [CSVLogger(f"{ROOT}/{name}", "csv"), TensorBoardLogger(f"{ROOT}/{name}", "board")]
    L.Trainer(
        accelerator="cpu", max_epochs=epochs, callbacks=[checkpoints], logger=loggers, log_every_n_steps=1,
        default_root_dir=ROOT, enable_progress_bar=False, enable_model_summary=False,
    ).fit(model, data, ckpt_path=ckpt_path)
    return model, checkpoints


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.parameters()).tolist()


straight, _ = fit("straight", 5, save_last="link")
assert weights(Model.load_from_checkpoint(f"{ROOT}/straight/checkpoints/last.ckpt")) == weights(straight)
fit("resumed", 2)
from_best, _ = fit("resumed", 4, f"{ROOT}/resumed/checkpoints/epoch=1.ckpt")
from_last, checkpoints = fit("resumed", 5, "last")
assert (from_best.epochs, from_last.epochs) == ([2, 3], [4])
assert weights(from_last) == weights(straight) == weights(Model.load_from_checkpoint(checkpoints.best_model_path))
kept = sorted(os.listdir(f"{ROOT}/resumed/checkpoints"))
assert "epoch=1.ckpt" in kept and "epoch=0.ckpt" not in kept, kept

losses, scalars = [], []
for version in range(3):
    with open(f"{ROOT}/resumed/csv/version_{version}/metrics.csv") as f:
        losses += [float(row["loss_step"]) for row in csv.DictReader(f) if row["loss_step"]]
    events = EventAccumulator(f"{ROOT}/resumed/board/version_{version}").Reload()
    scalars += [event.value for event in events.Scalars("loss_step")]
assert len(losses) == 20 and scalars == losses

with torch.profiler.profile() as profiler:
    straight.net(torch.ones(1, 4))
profiler.export_chrome_trace(f"{ROOT}/trace.json")
with torch.profiler.profile() as profiler:
    straight.net(torch.ones(1, 4))
profiler.export_chrome_trace(f"{ROOT}/trace.json.gz")
traces = sorted(glob.glob(f"{ROOT}/trace.*"))
for opener, path in zip((open, gzip.open), traces, strict=True):
    with opener(path) as f:
        assert "aten::tanh" in {event.get("name") for event in json.load(f)["traceEvents"]}
print("RESULT", hashlib.sha256(repr((weights(from_last), kept, losses)).encode()).hexdigest()[:16])

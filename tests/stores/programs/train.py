"""Trains up to an epoch, from the newest checkpoint if there is one. Usage: train.py FOLDER EPOCHS"""

import glob
import hashlib
import logging.handlers
import os
import shutil
import sys

import torch

folder, epochs = sys.argv[1], int(sys.argv[2])
os.makedirs(folder, exist_ok=True)
log = logging.getLogger("train")
log.addHandler(logging.handlers.RotatingFileHandler(os.path.join(folder, "train.log"), maxBytes=30, backupCount=2))

torch.manual_seed(0)
inputs, model = torch.randn(4, 1500), torch.nn.Linear(1500, 1500)  # a checkpoint takes several parts
done = 0
if found := sorted(glob.glob(os.path.join(folder, "epoch-*"))):
    state = torch.load(os.path.join(found[-1], "model.pt"))
    model.load_state_dict(state["model"])
    done = state["epoch"]
    log.warning("resumed at %d", done)

for epoch in range(done + 1, epochs + 1):
    model.zero_grad()
    (loss := model(inputs).square().mean()).backward()
    for weight in model.parameters():
        weight.data -= 0.1 * weight.grad
    log.warning("epoch %d done", epoch)
    with open(os.path.join(folder, "metrics.csv"), "a") as metrics:
        print(epoch, f"{loss.item():.5f}", sep=",", file=metrics)
    os.mkdir(partial := os.path.join(folder, "partial"))
    torch.save({"model": model.state_dict(), "epoch": epoch}, os.path.join(partial, "model.pt"))
    os.rename(partial, os.path.join(folder, f"epoch-{epoch}"))
    for old in sorted(glob.glob(os.path.join(folder, "epoch-*")))[:-2]:
        shutil.rmtree(old)

print(hashlib.sha256(model.weight.detach().numpy().tobytes()).hexdigest())

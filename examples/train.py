"""Train a small classifier, and resume from the newest checkpoint if there is one. Usage: train.py FOLDER"""

import argparse
import glob
import hashlib
import os

import torch
from torch import nn


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--epochs", type=int, default=8)
    args = parser.parse_args()

    torch.set_num_threads(1)
    torch.manual_seed(0)
    inputs = torch.randn(8192, 32)
    labels = (inputs @ torch.randn(32, 10)).argmax(1)
    model = nn.Sequential(nn.Linear(32, 256), nn.ReLU(), nn.Linear(256, 10))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)

    os.makedirs(os.path.join(args.folder, "checkpoints"), exist_ok=True)
    pattern = os.path.join(args.folder, "checkpoints", "epoch-*.pt")
    done = 0
    if found := sorted(glob.glob(pattern)):
        state = torch.load(found[-1])
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["epoch"]
        print(f"resuming from {found[-1]}", flush=True)

    for epoch in range(done + 1, args.epochs + 1):
        for batch in torch.randperm(len(inputs), generator=torch.Generator().manual_seed(epoch)).split(16):
            loss = nn.functional.cross_entropy(model(inputs[batch]), labels[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        accuracy = (model(inputs).argmax(1) == labels).float().mean().item()
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epoch": epoch}
        torch.save(state, os.path.join(args.folder, "checkpoints", f"epoch-{epoch:03d}.pt"))
        for old in sorted(glob.glob(pattern))[:-2]:
            os.remove(old)
        with open(os.path.join(args.folder, "metrics.csv"), "a") as metrics:
            metrics.write(f"{epoch},{accuracy:.4f}\n")
        print(f"epoch {epoch}: accuracy {accuracy:.4f}", flush=True)

    torch.save(model.state_dict(), os.path.join(args.folder, "model.pt"))
    weights = nn.utils.parameters_to_vector(model.parameters()).detach()
    print("final weights:", hashlib.sha256(weights.numpy().tobytes()).hexdigest()[:16])


if __name__ == "__main__":
    main()

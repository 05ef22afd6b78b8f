"""Train a small GPT on a GPU, resuming from ROOT if it holds a checkpoint. Usage: [torchrun] cuda_gpt.py ROOT"""
import argparse
import json
import os

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.nn.parallel import DistributedDataParallel

VOCABULARY, CONTEXT, WIDTH, HEADS, BATCH = 32, 16, 32, 4, 8


class Block(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH), nn.Dropout(dropout))

    def forward(self, x):
        q, k, v = self.qkv(self.norm1(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.mlp(self.norm2(x))


class GPT(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.Sequential(Block(dropout), Block(dropout), nn.LayerNorm(WIDTH))
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.head.weight = self.tokens.weight
        for embedding in (self.tokens, self.positions):
            nn.init.normal_(embedding.weight, std=0.1)

    def forward(self, tokens):
        positions = torch.arange(tokens.size(1), device="cuda")
        return self.head(self.blocks(self.tokens(tokens) + self.positions(positions)))


def get_batch(step, rank, world):
    """The text counts upwards from a random start."""
    starts = torch.randint(VOCABULARY, (BATCH, 1), generator=torch.Generator().manual_seed(step))
    text = (starts[rank::world] + torch.arange(CONTEXT + 1)) % VOCABULARY
    text = text.pin_memory().to("cuda", non_blocking=True)
    return text[:, :-1], text[:, 1:]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("root")
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--dtype", choices=["float16", "bfloat16", "float32"], default="float16")
    parser.add_argument("--dropout", type=float, default=0.1)
    args = parser.parse_args()

    rank, world = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    local_rank = int(os.environ.get("LOCAL_RANK", 0))
    if world > 1:
        dist.init_process_group("nccl")
        torch.cuda.set_device(local_rank)
    torch.manual_seed(0)
    torch.cuda.manual_seed(rank)
    torch.backends.cuda.matmul.allow_tf32 = False

    model = GPT(args.dropout).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2, fused=True)
    scaler = torch.amp.GradScaler("cuda", growth_interval=4, init_scale=256.0, enabled=args.dtype == "float16")

    start, path = 0, os.path.join(args.root, f"rank{rank}.pt")
    if os.path.exists(path):
        saved = torch.load(path, map_location="cuda")
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        scaler.load_state_dict(saved["scaler"])
        torch.cuda.set_rng_state(saved["rng"].cpu())
        start = saved["step"]
    network = DistributedDataParallel(model, device_ids=[local_rank]) if world > 1 else model

    losses = []
    for step in range(start, args.steps):
        inputs, targets = get_batch(step, rank, world)
        with torch.autocast("cuda", dtype=getattr(torch, args.dtype), enabled=args.dtype != "float32"):
            logits = network(inputs)
            loss = F.cross_entropy(logits.flatten(0, 1), targets.flatten())
        optimizer.zero_grad(set_to_none=True)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        loss = loss.detach()
        if world > 1:
            dist.all_reduce(loss)
        losses.append(loss.item() / world)
    torch.cuda.synchronize()

    os.makedirs(args.root, exist_ok=True)
    states = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "scaler": scaler.state_dict()}
    torch.save({**states, "rng": torch.cuda.get_rng_state(), "step": args.steps}, path)
    if rank == 0:
        result = {"start": start, "losses": losses, "scale": scaler.get_scale(), "world": world}
        print("RESULT", json.dumps({**result, "device": str(logits.device), "dtype": str(logits.dtype)}))
    if world > 1:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()

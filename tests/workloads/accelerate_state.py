"""accelerate: numbered checkpoints with a limit, a named one, resume, sharded weights. Usage: accelerate_state.py ROOT"""
import hashlib
import os
import sys

import torch
from accelerate import Accelerator, load_checkpoint_in_model
from accelerate.utils import ProjectConfiguration, set_seed

ROOT = sys.argv[1]
torch.set_num_threads(1)


class Job:
    def __init__(self, seed, **project):
        set_seed(seed)
        self.step = 0
        self.accelerator = Accelerator(cpu=True, project_config=ProjectConfiguration(project_dir=ROOT, **project))
        net = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout(0.2), torch.nn.Linear(8, 1))
        optimizer = torch.optim.Adam(net.parameters(), lr=1e-2)
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 2, 0.5)
        self.net, self.optimizer, self.schedule = self.accelerator.prepare(net, optimizer, schedule)
        self.accelerator.register_for_checkpointing(self)

    def state_dict(self):
        return {"step": self.step}

    def load_state_dict(self, state):
        self.step = state["step"]

    def train(self, steps):
        for _ in range(steps):
            self.accelerator.backward(self.net(torch.randn(4, 4)).square().mean())
            self.optimizer.step()
            self.schedule.step()
            self.optimizer.zero_grad()
            self.step += 1
        return self.digest()

    def digest(self):
        return hashlib.sha256(b"".join(v.numpy().tobytes() for v in self.net.state_dict().values())).hexdigest()[:16]


first = Job(0, automatic_checkpoint_naming=True, total_limit=2, iteration=8)
for _ in range(4):
    first.train(1)
    first.accelerator.save_state()
kept = sorted(os.listdir(os.path.join(ROOT, "checkpoints")))
assert kept == ["checkpoint_10", "checkpoint_11"], kept
want = first.train(2)

second = Job(1, automatic_checkpoint_naming=True)
second.accelerator.load_state()
assert second.step == 4
assert second.train(2) == want  # with the optimizer, the schedule and the random state

third = Job(2)
third.accelerator.load_state(os.path.join(ROOT, "checkpoints", "checkpoint_10"))
third.accelerator.save_state(os.path.join(ROOT, "named"), safe_serialization=False)
fourth = Job(3)
fourth.accelerator.load_state(os.path.join(ROOT, "named"))
assert fourth.step == 3 and fourth.train(3) == want

fourth.accelerator.save_model(fourth.net, os.path.join(ROOT, "model"), max_shard_size=100)
fifth = Job(4)
load_checkpoint_in_model(fifth.net, os.path.join(ROOT, "model"))
assert fifth.digest() == want
print("RESULT", want)

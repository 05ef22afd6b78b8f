"""A program on a machine whose NPUs have device files, so that nothing asks the driver while torch is imported."""

import glob
import os
import sys

find = glob.glob
glob.glob = lambda pattern, **options: ["/dev/davinci0"] if "davinci" in pattern else find(pattern, **options)

import torch  # noqa: E402

for setting in sys.argv[1:]:
    os.environ.update([setting.split("=")])
for _ in range(2):
    device = "cuda" if torch.cuda.is_available() else "cpu"
print(torch.ones(1).to(device).device, torch.cuda.device_count())

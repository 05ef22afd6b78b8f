"""`npu` and `cpu` where CUDA is real."""

import hashlib
import os
import tempfile

import torch
from torch import distributed, nn

import autopatch


def train():
    """Prints all that must not depend on the features."""
    is_on = any(row.state != "off" for row in autopatch.status())
    assert is_on == ("AUTOPATCH" in os.environ), "Python did not start autopatch"
    os.chdir(tempfile.mkdtemp(dir="."))
    torch.manual_seed(0)
    distributed.init_process_group("nccl", f"file://{os.path.abspath('store')}", rank=0, world_size=1)
    print(distributed.get_backend(), torch.cuda.get_device_name(), torch.cuda.get_device_capability())
    for wrap in (nn.DataParallel, lambda each: nn.parallel.DistributedDataParallel(each, [0]), torch.compile):
        model = nn.Sequential(nn.Linear(64, 1024), nn.GELU(), nn.Dropout(), nn.Linear(1024, 1024)).cuda()
        wrapped, scaler = wrap(model), torch.amp.GradScaler()
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)
        for x in torch.utils.data.DataLoader(torch.randn(32, 64), 8, num_workers=1, pin_memory=True):
            optimizer.zero_grad()
            with torch.autocast("cuda"):
                out = wrapped(x.to("cuda", non_blocking=True))
                loss = out.float().square().mean()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            distributed.all_reduce(loss := loss.detach())
            print(out.device, out.dtype, loss.item().hex(), scaler.get_scale())
        torch.save([model.state_dict(), optimizer.state_dict(), torch.cuda.get_rng_state()], "last.pt")
        assert all(each.device == out.device for each in torch.load("last.pt")[0].values())
        with open("last.pt", "rb") as file:
            print(hashlib.sha256(file.read()).hexdigest())
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):  # which a translation would refuse
        loss += 1
    graph.replay()
    print(loss.item())
    distributed.destroy_process_group()


def check_status_says_why():
    reasons = {row.reason for row in autopatch.status() if row.name.endswith((".factory", ".autocast"))}
    assert reasons == {"this machine has a CUDA GPU"}
    assert not torch.ones(1).is_cuda and torch.ones(1).cuda().device == torch.device("cuda:0")


def check_cuda_is_not_started_at_import():
    assert not torch.cuda.is_initialized()
    if not (child := os.fork()):
        os._exit(int(torch.zeros(1, device="cuda").item()))
    assert os.waitpid(child, 0)[1] == 0
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    assert not torch.cuda.is_available()


def check_ascend_checkpoints():
    from checkpoints import ASCEND, CUDA, as_legacy, check

    by_tag = dict.fromkeys(("npu:0", "npu:1"), "cuda:0")
    for weights_only in (True, False):
        for path in ASCEND:
            check(path, "cuda:0", weights_only=weights_only, map_location="cuda", mmap=True)
            for file in (path, as_legacy(path)):
                check(file, "cpu", weights_only=weights_only)
                for place in ("cuda", torch.device("cuda:0"), by_tag, lambda storage, tag: storage.cuda()):
                    check(file, "cuda:0", weights_only=weights_only, map_location=place)
        check(CUDA, "cuda:0", weights_only=weights_only)

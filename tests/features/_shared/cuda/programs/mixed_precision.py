"""Mixed precision and pinned memory, spelt as every version of torch allows."""

import contextlib
import os
import sys

import torch

KIND = os.environ["AUTOPATCH"]
HALF = torch.bfloat16 if KIND == "cpu" and torch.__version__ < "2.3" else torch.float16
KERNELS = __import__("cpu_kernels").CpuKernels if "torch_npu" in sys.modules else contextlib.nullcontext


def check_autocast():
    with KERNELS():
        layer, x = torch.nn.Linear(4, 4).cuda(), torch.ones(4, 4).cuda()
        assert x.device.type == KIND and torch.get_autocast_gpu_dtype() == torch.float16
        for region in (torch.cuda.amp.autocast(), torch.autocast("cuda")):
            with region:
                assert layer(x).dtype == torch.get_autocast_gpu_dtype() == HALF and torch.is_autocast_enabled()
                with torch.cuda.amp.autocast(enabled=False):
                    assert layer(x).dtype == torch.float32 and not torch.is_autocast_enabled()
        with torch.cuda.amp.autocast(dtype=torch.bfloat16):
            assert layer(x).dtype == torch.bfloat16
        assert layer(x).dtype == torch.float32 and not torch.is_autocast_enabled()


def check_a_scaler_grows_backs_off_and_resumes():
    with KERNELS():
        scaler = torch.cuda.amp.GradScaler(init_scale=8.0, growth_interval=2)
        assert scaler.state_dict()["scale"] == 8
        weight = torch.nn.Parameter(torch.zeros(2).cuda())
        optimizer, scales = torch.optim.SGD([weight], lr=1.0), []
        for factor in (1.0, 1.0, 1.0, float("inf"), float("nan"), 1.0, 1.0):
            optimizer.zero_grad()
            scaler.scale(weight.sum() * factor).backward()
            scaler.unscale_(optimizer)
            assert factor != 1 or weight.grad.tolist() == [1, 1]
            scaler.step(optimizer)
            scaler.update()
            scales.append(scaler.get_scale())
            state, scaler = scaler.state_dict(), torch.cuda.amp.GradScaler()
            scaler.load_state_dict(state)
        assert scales == [8, 16, 16, 8, 4, 4, 8] and weight.tolist() == [-5, -5]


def evaluate_a_transformer():
    layer, x = torch.nn.TransformerEncoderLayer(8, 2, 8, batch_first=True).cuda().eval(), torch.randn(2, 3, 8).cuda()
    with torch.no_grad():
        with torch.cuda.amp.autocast():
            mixed, attended = layer(x), layer.self_attn(x, x, x, need_weights=False)[0]
        assert attended.dtype == HALF and torch.allclose(mixed.float(), layer(x), atol=0.1)


def pin_in_a_loader():
    for workers in (0, 1):
        loader = torch.utils.data.DataLoader([{"x": torch.ones(2)}] * 2, pin_memory=True, num_workers=workers)
        assert [batch["x"].is_pinned() for batch in loader] == [True, True] and not loader.pin_memory_device
    assert torch.ones(2).pin_memory().is_pinned() and not torch.ones(2).is_pinned()

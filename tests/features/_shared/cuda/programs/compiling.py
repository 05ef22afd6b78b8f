"""torch.compile with its default back end."""

import torch


def wave(x):
    return x.sin() + 1


def every_mode():
    x = torch.ones(2).cuda()
    for mode in (None, "default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"):
        torch.compiler.reset()
        torch.compiler.cudagraph_mark_step_begin()
        found = torch.compile(wave, mode=mode, fullgraph=True)(x)
        assert found.device == x.device
        torch.testing.assert_close(found.cpu(), wave(x.cpu()))
    print("graphs:", torch._dynamo.utils.counters["stats"]["unique_graphs"])


def a_model_and_another_back_end():
    every_mode()
    model = torch.compile(torch.nn.Identity())
    assert type(model._orig_mod) is torch.nn.Identity and model(torch.ones(1).cuda()).is_cuda
    torch.compile(wave, backend=lambda graph, inputs: print("own back end") or graph)(torch.ones(2))

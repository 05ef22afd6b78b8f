"""Each formula takes one tensor one step, in float64. `old` is its state, and `t` counts from 1."""

import copy
from collections import defaultdict
from functools import partial
from itertools import product

import apex
import pytest
import torch

LR, DECAY, B1, B2, EPS = 0.1, 0.3, 0.8, 0.9, 1e-3
ADAM = {"betas": (B1, B2), "eps": EPS}


def compare(make, formula, options, steps=3):
    """For every combination of options. The second tensor starts as zeros, which have no norm to divide by."""
    for values in product(*options.values()):
        chosen = dict(zip(options, values, strict=True))
        torch.manual_seed(0)
        params = [torch.nn.Parameter(torch.randn(2, 3)), torch.nn.Parameter(torch.zeros(4))]
        optimizer = make([{"params": [each]} for each in params], lr=LR, **{"weight_decay": DECAY} | chosen)
        wanted, states = [each.detach().double() for each in params], [defaultdict(float) for _ in params]
        for t in range(1, steps + 1):
            for each in params:
                each.grad = torch.randn_like(each)
            grads = [each.grad.double() for each in params]
            total = torch.cat([each.flatten() for each in grads]).norm()
            optimizer.step()
            for w, g, old in zip(wanted, grads, states, strict=True):
                old["total"] = total
                w -= LR * formula(w, g, old, t, **chosen)
        torch.testing.assert_close([each.double() for each in params], wanted, atol=1e-5, rtol=1e-5, msg=str(chosen))


def both(*names):
    return dict.fromkeys(names, (True, False))


def adam(w, g, old, t, adam_w_mode, bias_correction, grad_averaging=True, weight_decay=DECAY):
    g = g if adam_w_mode else g + weight_decay * w
    old["m"] = B1 * old["m"] + (1 - B1 if grad_averaging else 1) * g
    old["v"] = B2 * old["v"] + (1 - B2) * g**2
    m, v = (old["m"] / (1 - B1**t), old["v"] / (1 - B2**t)) if bias_correction else (old["m"], old["v"])
    return m / (v.sqrt() + EPS) + (weight_decay * w if adam_w_mode else 0)


def check_adam():
    compare(partial(apex.optimizers.FusedAdam, **ADAM), adam, both("adam_w_mode", "bias_correction"))


def check_lamb():
    def lamb(w, g, old, t, max_grad_norm, use_nvlamb, **options):
        update = adam(w, g / max(1, old["total"] / max_grad_norm), old, t, **options)
        adapts = (use_nvlamb or options["weight_decay"]) and w.norm() > 0
        return update * (w.norm() / update.norm() if adapts else 1)

    options = both("adam_w_mode", "bias_correction", "grad_averaging", "use_nvlamb")
    options |= {"weight_decay": (0, DECAY), "max_grad_norm": (0.01, 100)}
    compare(partial(apex.optimizers.FusedLAMB, **ADAM), lamb, options)


def check_novograd():
    def novograd(w, g, old, t, reg_inside_moment, grad_averaging, bias_correction, init_zero, norm_type):
        size, power = (g.norm(), 2) if norm_type else (g.abs().max(), 1)
        before = size if t == 1 and not init_zero else old["n"]
        old["n"] = (B2 * before**power + (1 - B2) * size**power) ** (1 / power)
        divisor = old["n"] / ((1 - B2**t) ** 0.5 if bias_correction else 1) + EPS
        old["m"] = B1 * old["m"] + (1 - B1 if grad_averaging else 1) * (
            g / divisor + DECAY * w if reg_inside_moment else g
        )
        m = old["m"] / (1 - B1**t if bias_correction else 1)
        return m if reg_inside_moment else m / divisor + DECAY * w

    options = both("reg_inside_moment", "grad_averaging", "bias_correction", "init_zero") | {"norm_type": (0, 2)}
    compare(partial(apex.optimizers.FusedNovoGrad, **ADAM), novograd, options)


def check_sgd():
    def sgd(w, g, old, t, wd_after_momentum, momentum, dampening=0, nesterov=False):
        g = g if wd_after_momentum else g + DECAY * w
        old["m"] = g if t == 1 or not momentum else momentum * old["m"] + (1 - dampening) * g
        return (g + momentum * old["m"] if nesterov else old["m"]) + (DECAY * w if wd_after_momentum else 0)

    compare(apex.optimizers.FusedSGD, sgd, both("wd_after_momentum") | {"momentum": (0, B1), "dampening": (0, 0.4)})
    compare(apex.optimizers.FusedSGD, sgd, both("wd_after_momentum", "nesterov") | {"momentum": (B1,)})


def check_adagrad():
    def adagrad(w, g, old, t, adagrad_w_mode):
        g = g if adagrad_w_mode else g + DECAY * w
        old["sum"] += g**2
        return g / (old["sum"].sqrt() + EPS) + (DECAY * w if adagrad_w_mode else 0)

    compare(partial(apex.optimizers.FusedAdagrad, eps=EPS), adagrad, both("adagrad_w_mode"))


def check_larc():
    from apex.parallel.LARC import LARC

    def larc(w, g, old, t, clip, trust):
        rate = trust * w.norm() / (g.norm() + DECAY * w.norm() + 1e-8)
        return (g + DECAY * w) * (min(rate / LR, 1) if clip else rate) if w.norm() else g

    def make(params, clip, trust, **options):
        return LARC(torch.optim.SGD(params, **options), trust, clip)

    compare(make, larc, both("clip") | {"trust": (0.02, 2)})


def check_state_dicts_have_the_real_keys_and_resume_exactly():
    adam_keys = {"lr", "bias_correction", "betas", "eps", "weight_decay", "step"}
    keys = {
        "FusedAdam": ({"exp_avg", "exp_avg_sq"}, adam_keys),
        "FusedLAMB": ({"exp_avg", "exp_avg_sq"}, adam_keys | {"grad_averaging", "max_grad_norm"}),
        "FusedNovoGrad": ({"exp_avg"}, adam_keys | {"grad_averaging", "norm_type", "init_zero", "exp_avg_sq"}),
        "FusedSGD": ({"momentum_buffer"}, {"lr", "momentum", "dampening", "weight_decay", "nesterov"}),
        "FusedAdagrad": ({"sum"}, {"lr", "eps", "weight_decay"}),
    }
    for (name, (state, group)), dtype in product(keys.items(), (torch.float32, torch.float16)):
        param = torch.nn.Parameter(torch.ones(3, dtype=dtype))
        param.grad = torch.tensor([1e-4, 0.5, -2], dtype=dtype)
        first = getattr(apex.optimizers, name)([param], lr=LR)
        first.step()
        saved, copied = copy.deepcopy(first.state_dict()), copy.deepcopy(first)
        assert (saved["state"][0].keys(), saved["param_groups"][0].keys() - {"params"}) == (state, group), name
        (twin,) = copied.param_groups[0]["params"]
        resumed = type(first)([other := torch.nn.Parameter(param.detach().clone())], lr=1)
        resumed.load_state_dict(saved)
        twin.grad = other.grad = param.grad
        for each in (first, copied, resumed):
            each.step()
        assert torch.equal(param, other) and torch.equal(param, twin) and not param.eq(1).all(), name
        first.zero_grad()
        assert (param.grad is None) == (name != "FusedSGD")


def check_what_is_not_implemented_raises():
    params = [torch.nn.Parameter(torch.ones(1))]
    for option in ("amsgrad", "capturable", "master_weights"):
        with pytest.raises(NotImplementedError, match=f"`{option}` of FusedAdam"):
            apex.optimizers.FusedAdam(params, **{option: True})
    with pytest.raises(NotImplementedError, match="`scale`"):
        apex.optimizers.FusedAdam(params).step(scale=2.0)

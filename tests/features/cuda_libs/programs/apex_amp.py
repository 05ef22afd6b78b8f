import copy

import apex
import pytest
import torch

amp = apex.amp
torch.manual_seed(0)
X = torch.randn(4, 8, 3)


def network():
    torch.manual_seed(1)
    return torch.nn.Sequential(torch.nn.Linear(3, 4, bias=False), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 2))


def start(level, make=torch.optim.SGD, lr=0.1, **options):
    model = network()
    return amp.initialize(model, make(model.parameters(), lr=lr), opt_level=level, **options)


def backward(model, optimizer, x=X[0], factor=1.0, **options):
    with amp.scale_loss(model(x).square().mean() * factor, optimizer, **options) as loss:
        loss.backward()


def check_every_level_trains_as_float64_does():
    """Each step adds up two passes: once unscaled after each, and once after both."""
    exact = network().double()
    for batches in X.double().split(2):
        gradients = torch.autograd.grad(sum(exact(x).square().mean() for x in batches), list(exact.parameters()))
        for param, gradient in zip(exact.parameters(), gradients, strict=True):
            param.data -= 0.1 * gradient
    for level in ("O0", "O1", "O2", "O3"):
        model, optimizer = start(level, loss_scale="64")
        for delays, batches in enumerate(X.split(2)):
            optimizer.zero_grad()
            backward(model, optimizer, batches[0], delay_unscale=delays)
            backward(model, optimizer, batches[1])
            optimizer.step()
        tolerance = 1e-5 if level == "O0" else 3e-3 if amp._amp_state.half == torch.float16 else 3e-2
        got = [each.double() for each in model.parameters()]
        torch.testing.assert_close(got, list(exact.parameters()), atol=tolerance, rtol=0, msg=level)


def check_the_types_of_each_level():
    """The sizes of a weight, a batch norm's weight, an activation and what the optimizer updates."""
    for level, sizes in {"O0": (4, 4, 4, 4), "O1": (4, 4, 2, 4), "O2": (2, 4, 2, 4), "O3": (2, 2, 2, 2)}.items():
        (model, optimizer), seen = start(level), []
        model[0].register_forward_hook(lambda *args, seen=seen: seen.append(args[2]))
        assert model(X[0]).dtype == model.state_dict()["0.weight"].dtype == torch.float32
        tensors = model[0].weight, model[1].weight, seen[0], next(amp.master_params(optimizer))
        assert tuple(each.element_size() for each in tensors) == sizes, level


def check_an_overflow_skips_the_step_and_halves_the_scale():
    for level in ("O1", "O2"):
        model, optimizer = start(level, min_loss_scale=2.0**14, max_loss_scale=2.0**15)
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 10)
        before = model[0].weight.clone()
        for _ in range(2):
            backward(model, optimizer, factor=float("inf"))
            optimizer.step()
            schedule.step()
            model.zero_grad()
        assert torch.equal(model[0].weight, before)
        assert amp.state_dict() == {"loss_scaler0": {"loss_scale": 2.0**14, "unskipped": 0}}
        amp.load_state_dict({"loss_scaler0": {"loss_scale": 8.0, "unskipped": 1999}})
        backward(model, optimizer)
        optimizer.step()
        assert not torch.equal(model[0].weight, before) and model[0].weight.isfinite().all()
        assert amp.state_dict() == {"loss_scaler0": {"loss_scale": 16.0, "unskipped": 0}}


def check_master_weights_keep_updates_too_small_for_16_bits():
    model, optimizer = start("O2", lr=1e-6, loss_scale=1)
    backward(model, optimizer)
    master, rounded = next(amp.master_params(optimizer)), model[0].weight.clone()
    optimizer.step()
    assert torch.equal(model[0].weight, rounded) and not torch.equal(master, rounded.float())


def check_a_checkpoint_loads_after_initialize():
    def step(model, optimizer):
        backward(model, optimizer)
        optimizer.step()
        optimizer.zero_grad()

    first, second = (start("O2", torch.optim.Adam, loss_scale=8) for _ in range(2))
    step(*first)
    for theirs, ours in zip(first, second, strict=True):
        ours.load_state_dict(copy.deepcopy(theirs.state_dict()))
    assert second[1].state_dict()["state"][0]["exp_avg_sq"].dtype == torch.float32
    step(*first)
    step(*second)
    torch.testing.assert_close(second[0].state_dict(), first[0].state_dict(), atol=2e-2, rtol=0)


def check_a_copy_of_the_model_uses_its_own_weights():
    model = amp.initialize(network(), opt_level="O1")
    average = copy.deepcopy(model)
    for each in average.parameters():
        each.data.zero_()
    assert model(X[0]).any() and not average(X[0]).any()


def check_the_decorators_cast_under_o1_alone():
    def sizes(*tensors):
        return [each.element_size() for each in tensors]

    tensors = torch.ones(1), torch.ones(1).half(), torch.ones(1).long()
    functions = [each(sizes) for each in (amp.half_function, amp.float_function, amp.promote_function)]
    amp.register_float_function(torch.special, "expit")
    assert [each(*tensors) for each in functions] == [[4, 2, 8]] * 3
    amp.initialize(network(), opt_level="O1")
    assert [each(*tensors) for each in functions] == [[2, 2, 8], [4, 4, 8], [4, 4, 8]]
    assert torch.special.expit(tensors[1]).dtype == torch.float32
    with amp.disable_casts():
        assert functions[0](*tensors) == [4, 2, 8]


def check_disabled_it_changes_nothing():
    model, optimizer = start("O2", enabled=False)
    with amp.scale_loss(loss := model(X[0]).sum(), optimizer) as scaled:
        assert scaled is loss and model[0].weight.dtype == torch.float32


def check_mistakes_are_named():
    with pytest.raises(RuntimeError, match=r"call amp\.initialize before"):
        backward(network(), None)
    with pytest.raises(RuntimeError, match="letter O"):
        start("01")
    with pytest.raises(RuntimeError, match="need O2"):
        start("O1", master_weights=True)
    model, optimizer = start("O2")
    with pytest.raises(NotImplementedError, match="closure"):
        optimizer.step(print)
    backward(model, optimizer, delay_unscale=True)
    with pytest.raises(RuntimeError, match="still scaled"):
        optimizer.step()

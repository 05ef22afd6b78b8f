import torch

from simulated_npu.npu.devices import device_count, index_of

default_generators = tuple(torch.ops.simulated_npu.default_generator(index) for index in (0, 1))


def _generator(device=None):
    return default_generators[index_of(device)]


def get_rng_state(device="npu"):
    return _generator(device).get_state()


def get_rng_state_all():
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state(new_state, device="npu"):
    _generator(device).set_state(new_state)


def set_rng_state_all(new_states):
    for index, state in enumerate(new_states):
        set_rng_state(state, index)


def manual_seed(seed):
    _generator().manual_seed(int(seed))


def manual_seed_all(seed):
    for each in default_generators:
        each.manual_seed(int(seed))


def seed():
    _generator().seed()


def seed_all():
    manual_seed_all(_generator().seed())


def initial_seed():
    return _generator().initial_seed()

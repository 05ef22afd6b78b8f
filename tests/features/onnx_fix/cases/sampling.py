"""Each case states a fact that fails by chance less than once in 10**15 runs."""

import torch
from rig import case

ONES = torch.ones(400)


@case(ONES * 0.9)
def bernoulli_follows_its_probability(p):
    return torch.bernoulli(p).mean() > 0.5


@case(ONES[:40])
def multinomial_without_replacement(weights):
    return torch.multinomial(weights, 40).sort().values


@case(torch.tensor([0.0, 2.0, 0.0]))
def multinomial_of_one_sample(weights):
    return torch.multinomial(weights, 1), torch.multinomial(weights, 1, replacement=True)


@case(ONES)
def normal_around_one_mean(deviations):
    return torch.normal(0.0, deviations).std() > 0.5


@case()
def large_random_integers_can_be_odd():
    return (torch.randint(2**39, 2**40, (400,)) % 2).max()


@case(ONES.long())
def large_random_integers_like_a_tensor_can_be_odd(x):
    return (torch.randint_like(x, 2**50) % 2).max()

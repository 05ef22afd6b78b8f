"""Our GradScaler kernels against torch's own."""

import pytest

pytestmark = pytest.mark.slow

CODE = """
    import itertools, math, torch
    from autopatch.devices import loss_scaling

    def same(ours, theirs, make):
        results = [make(), make()]
        ours(*results[0]), theirs(*results[1])
        torch.testing.assert_close(*results, rtol=0, atol=0, equal_nan=True)

    values = 3, math.inf, -math.inf, math.nan
    for value, found, dtype in itertools.product(values, (0.0, 1.0), (torch.half, torch.float)):
        gradients = lambda: [torch.tensor(each, dtype=dtype) for each in ([1, value], 1, [])]
        make = lambda: (gradients(), torch.tensor(found), torch.tensor(0.25))
        same(loss_scaling.unscale, torch._amp_foreach_non_finite_check_and_unscale_, make)

    for scale, steps, found in itertools.product((8.0, 2.0**127), (0, 1, 2, 3), (0.0, 1.0, 2.0)):
        make = lambda: (torch.tensor(scale), torch.tensor(steps, dtype=torch.int32), torch.tensor(found), 2.0, 0.5, 3)
        same(loss_scaling.update_scale, torch._amp_update_scale_, make)
"""


def test_they_give_the_same_results(run):
    run(CODE, warm=True)

"""The probes' logic, in-process."""

import random
from types import SimpleNamespace

import numpy
import pytest
import torch
from torch import nn

from autopatch.export.probes import axes, budget, masks, sizes
from autopatch.export.probes.axes import Dimension, Guard
from autopatch.export.probes.eager import Eager
from autopatch.export.probes.probing import Declaration, probe
from autopatch.export.probes.values import Style, Values
from autopatch.export.probes.watching import Cost

pytestmark = pytest.mark.slow


def made(example, grown, style=Style(), table_rows=()):  # noqa: B008
    """The inputs with every dimension dynamic, and the axes of the example's sizes in `grown` changed."""
    names, tensors = list(example), list(example.values())
    shapes = axes.shapes_of(tensors)
    found = masks.recognised(tensors, names, list(table_rows))
    declared = [Dimension(number, dim) for number, shape in enumerate(shapes) for dim in range(len(shape))]
    free = axes.tied(declared, shapes, names, found)
    at = {axis: grown[axis.size] for axis in free if axis.size in grown}
    return Values(tensors, free, found, dict(table_rows)).made(axes.shapes_at(at, shapes), style)


def test_ids_stay_in_the_example_s_range_and_a_constant_example_uses_the_table():
    (ids,) = made({"ids": torch.tensor([[7, 9, 20, 8]])}, {4: 500})
    assert (ids.min(), ids.max()) == (7, 20)
    ids, mask = made({"a": torch.ones(2, 4).long(), "b": torch.ones(2, 4).long()}, {4: 500}, table_rows={0: 10})
    assert (ids.min(), ids.max()) == (0, 9) and mask.shape == (2, 500) and mask.all()


def test_positions_count_on_and_lengths_follow_their_axis():
    example = {"x": torch.randn(3, 10, 4), "positions": torch.arange(10)[None], "lengths": torch.tensor([10, 6, 4])}
    _, positions, lengths = made(example, {10: 5})
    assert positions.tolist() == [[0, 1, 2, 3, 4]] and lengths.tolist() == [5, 5, 4]


def test_indices_stay_inside_what_they_index():
    nodes, edges = made({"nodes": torch.randn(20, 3), "edges": torch.randint(20, (2, 100))}, {20: 4})
    assert len(nodes) == 4 and edges.max() == 3


def test_boxes_keep_their_corners_in_order_and_name_an_image_of_the_batch():
    regions = torch.tensor([[0, 1.5, 2, 30, 40], [2, 8, 9, 10, 11.5]])
    images, boxes = made({"images": torch.randn(3, 1, 7, 7), "regions": regions}, {3: 1, 2: 50})
    assert (boxes[:, 1:3] < boxes[:, 3:]).all() and len(boxes.unique(dim=0)) == 50
    assert len(images) == 1 and not boxes[:, 0].any()


def test_floats_are_new_and_keep_their_range():
    example = torch.rand(4, 100) * 255
    (fresh,) = made({"image": example}, {})
    assert example.min() <= fresh.min() and fresh.max() <= example.max() and fresh.unique().numel() > 390
    assert not torch.isin(fresh, example).all() and torch.equal(fresh, made({"image": example}, {})[0])


@pytest.mark.parametrize(
    ("name", "example", "side", "last_row"),
    [
        ("attention_mask", torch.ones(2, 5).long(), "left", [0, 1, 1, 1, 1]),
        ("attention_mask", torch.zeros(1, 5).long(), "right", [1, 1, 1, 0, 0]),
        ("mask", torch.zeros(2, 5).bool(), "right", [False, False, False, False, True]),
        ("key_padding_mask", torch.tensor([[False] * 2 + [True] * 3]), "left", [True, True, False, False, False]),
        ("mask", torch.tensor([0, 0, 0, 0, -torch.inf]).view(1, 1, 1, 5), "right", [0, 0, 0, -torch.inf, -torch.inf]),
    ],
)
def test_a_mask_is_padded_in_its_own_terms(name, example, side, last_row):
    assert made({name: example}, {}, Style(padding=side))[0].reshape(-1, 5)[-1].tolist() == last_row


def test_a_causal_mask_stays_causal():
    (mask,) = made({"mask": nn.Transformer.generate_square_subsequent_mask(4)}, {4: 7})
    assert torch.equal(mask, nn.Transformer.generate_square_subsequent_mask(7))


@pytest.mark.parametrize("past", [5, 0])
def test_a_mask_covers_cached_and_new_tokens(past):
    ids, mask = torch.ones(2, 3).long(), torch.ones(2, past + 3).long()
    example = {"ids": ids, "attention_mask": mask, "keys": torch.randn(2, 4, past, 16)}
    assert made(example, {3: 7, past: 20}, table_rows={0: 9})[1].shape == (2, 27)


def test_dimensions_with_different_names_are_not_tied():
    declared = [Dimension(0, 0, "source"), Dimension(1, 0, "target"), Dimension(2, 0, "source")]
    free = axes.tied(declared, ((4,), (4,), (4,)), "abc", {})
    assert [[each.input for each in axis.dimensions] for axis in free] == [[0, 2], [1]]


@pytest.mark.parametrize(
    ("holds", "numbers", "beside"),
    [
        (lambda n: n <= 5000, (), {5000, 5001}),
        (lambda n: n % 8 == 0, (), {15, 17}),
        (lambda n: n != 777, (777,), {776, 777}),
    ],
)
def test_both_sides_of_a_guard_are_found(holds, numbers, beside):
    (axis,) = axes.tied([Dimension(0, 0)], ((16,),), "x", {})
    assert set(sizes.beside_guards(axis, [Guard("", lambda shapes: holds(shapes[0][0]), numbers)], ((16,),))) == beside


def test_the_budget_bounds_memory_and_work():
    cost = Cost(work=2**30, largest=2**20)
    allowance = budget.Budget(((8,),), cost)
    assert allowance.allows(((32,),)) and not allowance.allows(((33,),))
    for _ in range(budget.EXAMPLE_RUNS):
        assert allowance.allows(((8,),))
        allowance.spend(((8,),), cost, is_whole=True)
    assert not allowance.allows(((8,),))
    allowance = budget.Budget(((8,),), Cost(work=1, largest=2**20))
    assert allowance.allows(((88,),)) and not allowance.allows(((96,),))


def test_a_dear_example_is_probed_at_smaller_sizes():
    seen = []

    def model(x):
        seen.append(x.shape)
        return (x.repeat(1, 1, 16).cos() + 1).sum(-1)

    declared = Declaration([Dimension(0, 0, "batch"), Dimension(0, 1, "t")], ["x"], [])
    verdict = probe(Eager(model, (torch.randn(16, 256, 64),), {}), Twin(model), declared)
    assert {1, 9, 32} <= verdict.sizes["batch"] and {1, 33, 512} <= verdict.sizes["t"]
    assert sum(each.numel() for each in seen) / 2 < 6 * 16 * 256 * 64


class Restless(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.norm = nn.Embedding(5, 4, max_norm=0.1), nn.BatchNorm1d(4)
        self.scale, self.helper = nn.Parameter(torch.ones(1)), SimpleNamespace(seen=[], total=torch.zeros(1))

    def forward(self, ids):
        self.scale.data = self.scale.data * 2
        self.helper.seen.append(random.random() + numpy.random.rand())
        self.helper.total += 1
        self.register_buffer("cache", torch.rand(1))
        ids.clamp_(max=2)
        return self.norm(self.words(ids)) * self.scale + self.helper.total


def test_an_eager_run_leaves_no_trace():
    def state():
        tensors = [
            each.tolist() for each in (ids, model.helper.total, *model.state_dict().values(), torch.get_rng_state())
        ]
        return tensors, list(model.helper.seen), random.getstate(), numpy.random.get_state()[1].tolist(), model.training

    model, ids, features = Restless(), torch.arange(5), []
    model.norm.register_forward_hook(lambda module, args, output: features.append(output))
    eager, before = Eager(model, (ids,), {}), state()
    first, second = eager.run([ids]), eager.run([ids])
    assert not first.error and torch.equal(first.outputs[0], second.outputs[0]) and state() == before
    assert features == []
    eager.calls_eval = True
    assert eager.run([ids.float()]).error and state() == before


class Twin:
    """A runtime that is the model itself."""

    name, precision, rounded = "the twin", torch.float32, staticmethod(list)

    def __init__(self, model):
        self.run = lambda inputs: [model(*inputs)]


@pytest.mark.parametrize(("limit", "value"), [("SECONDS", 0.2), ("LEAST_OPERATORS", 100)])
def test_a_model_that_never_ends_on_a_probe_is_stopped(monkeypatch, limit, value):
    def model(x):
        while len(x) != 2:
            x = x + 1
        return x

    monkeypatch.setattr(budget, limit, value)
    verdict = probe(Eager(model, (torch.ones(2),), {}), Twin(model), Declaration([Dimension(0, 0, "n")], ["x"], []))
    assert not verdict.failure and 3 in verdict.untried["n"]

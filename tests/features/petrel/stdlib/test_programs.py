"""Whole small programs leave in a bucket what they leave on a disk."""

import sys

import pytest

from tests.rigs.programs import compare

pytestmark = pytest.mark.any_server

# Each Python has seeds of its own, as their finalizers differ.
SEEDS = range(sys.version_info.minor * 100, sys.version_info.minor * 100 + 16)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_program_leaves_the_same_bytes(run, bucket, seed):
    assert compare(seed, run, bucket) in ("equal", "whole")

"""Runs the cases that need torch, so that they share one interpreter.

A stand-in is imported before torch, which is the harder order: when torch imports it, Python then asks no finder.
"""

# ruff: noqa: F401, I001
import triton.language
import torch._dynamo
import apex
import pytest

import atexit
import os
import runpy
import sys


def call(file, function, *arguments):
    runpy.run_path(file, run_name="program")[function](*arguments)
    sys.stdout.flush()
    atexit.register(os._exit, 0)  # tearing torch down takes longer than any case

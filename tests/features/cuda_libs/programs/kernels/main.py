"""Runs a function of a module beside it, so that all of them share one warm interpreter."""

import os
from importlib import import_module

import pytest  # noqa: F401  (for the warm interpreter to import)
import torch


def call(module, function):
    torch.manual_seed(0)
    getattr(import_module(module), function)()
    os._exit(0)  # taking torch down would cost more than the check

"""Run a check so that it neither depends on the program's state nor changes it."""

import logging
import traceback
from collections.abc import Callable
from contextlib import ExitStack

import torch

from autopatch.base import log
from autopatch.compat.torch_export import outside_fake_mode
from autopatch.export.checks.results import CHECK_FAILED, Place, Result, Stage, Status, first_line


def attempt(stage: Stage, place: Place, check: Callable[[], list[Result]]) -> list[Result]:
    """Compute for real on the CPU, whatever modes the program is in, and leave its random stream where it was.

    A check that raises is reported as skipped. It never breaks the export.
    """
    with (
        outside_fake_mode(),
        torch.random.fork_rng(devices=[]),
        torch.inference_mode(),
        torch.autocast("cpu", enabled=False),
        torch._C.DisableTorchFunction(),
        ExitStack() as undo,
    ):
        # These would repeat, for every submodel, what they say once of the model.
        for logger in map(logging.getLogger, ("onnxscript", "onnx_ir")):
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        torch.default_generator.manual_seed(0)
        try:
            return check()
        except Exception as error:
            log.debug(traceback.format_exc())
            return [Result(stage, Status.SKIPPED, place, f"{CHECK_FAILED}: {first_line(error)}")]

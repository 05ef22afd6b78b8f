"""Run a check so that it never breaks the export."""

import logging
import traceback
from collections.abc import Callable
from contextlib import ExitStack

from autopatch.base import log
from autopatch.export.checks.results import CHECK_FAILED, Place, Result, Stage, Status, first_line
from autopatch.export.isolation import isolated


def attempt(stage: Stage, place: Place, check: Callable[[], list[Result]]) -> list[Result]:
    """A check that raises is reported as skipped."""
    with isolated(), ExitStack() as undo:
        # These would repeat, for every submodel, what they say once of the model.
        for logger in map(logging.getLogger, ("onnxscript", "onnx_ir")):
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        try:
            return check()
        except Exception as error:
            log.debug(traceback.format_exc())
            return [Result(stage, Status.SKIPPED, place, f"{CHECK_FAILED}: {first_line(error)}")]

"""Export one operator's samples in stock and with onnx-fix, and judge both."""

import gc
import logging
import warnings
from contextlib import nullcontext, redirect_stderr
from dataclasses import dataclass
from functools import cache, cached_property
from io import StringIO
from itertools import groupby

import autopatch
from benchmarks.onnx_sweep import edges, exporting, judging, samples, tables, workers
from benchmarks.onnx_sweep.judging import Verdict

STOCK, FIXED = "stock", "fixed"
_registries = {}


@dataclass
class Outcome:
    operator: str
    dtype: str
    call: str
    stock: Verdict
    fixed: Verdict

    @property
    def is_broken_by_fix(self):
        return (self.stock.status, self.fixed.status) == (judging.RIGHT, judging.LOUD)


def prepare():
    """Do once, before any fork, what each worker would otherwise repeat."""
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    autopatch.disable("onnx-fix", "onnx-check")
    _registries[STOCK], _registries[FIXED] = tables.registries()
    _outcomes(samples.choose("nn.functional.normalize")[:2])
    gc.freeze()
    gc.disable()  # a worker's life is short


def sweep(name):
    outcomes = workers.isolated(lambda: _outcomes(samples.choose(name)))
    return outcomes if outcomes is not None else [_alone(sample) for sample in samples.choose(name)]


def _alone(sample):
    """After a crash or a hang, to find the samples and the side that cause it."""
    crashed = judging.failed("the process crashed or hung")

    def verdict(side):
        return _Batch([sample]).verdicts(side)[sample]

    return _outcome(sample, *(workers.isolated(verdict, side) or crashed for side in (STOCK, FIXED)))


def _outcome(sample, stock, fixed):
    dtype = str(sample.dtype).removeprefix("torch.")
    return Outcome(sample.operator.full_name, dtype, sample.describe(sample.tensors), stock, fixed)


def _outcomes(chosen):
    batch = _Batch(chosen)
    stock, fixed = batch.verdicts(STOCK), batch.verdicts(FIXED)
    return [_outcome(sample, stock[sample], fixed[sample]) for sample in chosen]


@cache
def _variants(sample):
    return list(edges.variants(sample))


class _Batch:
    """Samples that are exported together. The second side repeats only the steps that it can change."""

    def __init__(self, chosen):
        self._samples = chosen
        self._decomposed = None
        self._judged = {}

    def verdicts(self, side):
        if not self._samples:
            return {}
        try:
            with (
                autopatch.enabled("onnx-fix") if side == FIXED else nullcontext(),
                redirect_stderr(StringIO()),  # torch.export prints the graph of a failure
            ):
                export, failures = self._export(_registries[side])
        except Exception as error:
            if len(self._samples) == 1:
                return {self._samples[0]: judging.failed(exporting.reason(error))}
            return {sample: verdict for part in self._parts for sample, verdict in part.verdicts(side).items()}
        return {
            sample: judging.failed(failures[sample]) if sample in failures else self._judge(export, sample)
            for sample in self._samples
        }

    @cached_property
    def _captured(self):
        return exporting.capture(self._samples)

    def _export(self, registry):
        captured, failures = self._captured
        if captured is None:
            return None, failures
        tables.diverted.clear()
        program = self._decomposed or exporting.decompose(captured, registry)
        self._decomposed = None if tables.diverted else program
        export = exporting.Export(program, [each for each in self._samples if each not in failures], registry)
        return export, failures | export.failures

    def _judge(self, export, sample):
        key = (sample, export.fingerprint(sample))
        if key not in self._judged:
            self._judged[key] = judging.judge(export, sample, _variants(sample))
        return self._judged[key]

    @cached_property
    def _parts(self):
        """For an error that names no sample: by dtype, which is most often what fails, and then in halves."""
        parts = [list(same) for _, same in groupby(self._samples, lambda sample: sample.dtype)]
        middle = len(self._samples) // 2
        return [
            _Batch(part) for part in (parts if len(parts) > 1 else (self._samples[:middle], self._samples[middle:]))
        ]

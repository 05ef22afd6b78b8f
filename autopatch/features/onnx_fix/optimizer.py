"""Patches of onnxscript's optimizer."""

import re
from typing import Any

from autopatch.compat.onnxscript import FIXES_OPTIMIZER
from autopatch.engine.patch import Function, patch
from autopatch.export.fixes.rewrite_rules import EXTRA_CONDITIONS

_NEGATIVE_SUMMAND = re.compile(r"\+-|^-\d+\+")  # the constant folder names a sum by its summands, as in "s0+-10"


@patch("onnxscript.rewriter._matcher:SimplePatternMatcher._match_constant", unless=FIXES_OPTIMIZER.unmet)
def match_zero_and_one_exactly(match: Function, /, self: Any, pattern_constant: Any, value: Any) -> Any:
    """Let a rule's whole-number constant match only that very number.

    Why: the rules match with a tolerance, so `x + 1e-8` and `x * 1.000005` are deleted as if they did nothing.
    """
    wanted = pattern_constant.value
    if all(float(number).is_integer() for number in (wanted if isinstance(wanted, list) else [wanted])):
        pattern_constant = type(pattern_constant)(wanted, rel_tol=0, abs_tol=0)
    return match(self, pattern_constant, value)


@patch("onnxscript.rewriter._rewrite_rule:Pattern.match", unless=FIXES_OPTIMIZER.unmet)
def skip_unsound_rewrites(match: Function, /, self: Any, *args: Any, **kwargs: Any) -> Any:
    """Keep a rewrite rule from firing where it would change the result.

    Why: rules drop the reshapes around a `MatMul` whenever the shapes fit, turn an `index_add` over all rows into an
    assignment, and merge clamps whose ranges do not meet.
    """
    found = match(self, *args, **kwargs)
    if not found:
        return found
    is_sound = EXTRA_CONDITIONS.get(self.name or self._condition_function.__name__)
    return found if is_sound is None or is_sound(found.nodes) else None


@patch("onnxscript.rewriter._rewrite_rule:RewriteRule.try_rewrite", unless=FIXES_OPTIMIZER.unmet)
def name_new_constants_apart(
    try_rewrite: Function, /, self: Any, model: Any, graph_or_function: Any, *args: Any, **kwargs: Any
) -> Any:
    """Keep a constant that a rewrite adds from taking the place of one that is still in use.

    Why: rules name it after their input, so two merged clamps of one tensor give a model that no runtime loads.
    """
    change = try_rewrite(self, model, graph_or_function, *args, **kwargs)
    taken = getattr(graph_or_function, "initializers", {})  # a function has none
    for new in change.new_initializers if change else ():
        while new.name in taken and any(node not in change.match.nodes for node in taken[new.name].consumers()):
            new.name += "_"
    return change


@patch("onnxscript.optimizer._constant_folding:OptimizerState.set_sym_value", unless=FIXES_OPTIMIZER.unmet)
def track_only_sizes(set_sym_value: Function, /, self: Any, value: Any, sym_value: Any) -> None:
    """Keep the constant folder from taking any small integer tensor for a list of sizes.

    Why: it deletes the `abs` of a size plus a negative number, and indexes a matrix of sizes as if it were flat.
    """
    if hasattr(sym_value, "dims"):
        is_matrix = value.shape is not None and len(value.shape) > 1
        if is_matrix or any(_NEGATIVE_SUMMAND.search(str(size)) for size in sym_value.dims):
            return
    set_sym_value(self, value, sym_value)


@patch("onnxscript.optimizer._constant_folding:ReferenceEvaluator.get_evaluator", unless=FIXES_OPTIMIZER.unmet)
def fold_only_faithfully(get: Function, /, self: Any, domain: str, op: str, version: int) -> Any:
    """Leave pooling and resampling of constants to the runtime, which folds them when it loads the model.

    Why: the optimizer computes them with ONNX's reference code, which has other sizes, borders and divisors.
    """
    return None if op in ("AveragePool", "GridSample", "Resize") else get(self, domain, op, version)


@patch("onnxscript.optimizer:optimize", aliases=["onnxscript.optimizer:optimize_ir"], unless=FIXES_OPTIMIZER.met)
def report_unfixed_optimizer(optimize: Function, /, *args: Any, **kwargs: Any) -> Any:
    """On an onnxscript that is too old, say that the optimizer is not corrected.

    Why: its faults are silent.
    """
    FIXES_OPTIMIZER.check()
    return optimize(*args, **kwargs)

"""Patches of onnxscript's optimizer."""

from collections.abc import Callable
from typing import Any

from autopatch.engine.patch import patch


@patch("onnxscript.rewriter._matcher:SimplePatternMatcher._match_constant", requires="onnxscript>=0.5")
def match_zero_and_one_exactly(match: Callable[..., Any], /, self: Any, pattern_constant: Any, value: Any) -> Any:
    """Let a rule's whole-number constant match only that very number.

    Why: the rules match with a tolerance, so `x + 1e-8` and `x * 1.000005` are deleted as if they did nothing.
    """
    wanted = pattern_constant.value
    if all(float(number).is_integer() for number in (wanted if isinstance(wanted, list) else [wanted])):
        pattern_constant = type(pattern_constant)(wanted, rel_tol=0, abs_tol=0)
    return match(self, pattern_constant, value)

"""Find the calls that an original accepts and its patch would refuse or misread.

As a script, it checks every patch of the named features against the installed libraries, and prints JSON.
"""

import inspect
import json
import sys
from inspect import Parameter

from autopatch.cli.survey import survey
from autopatch.engine import registry, slots
from autopatch.engine.wrapper import unpatched

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
NAMED = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


def mismatches(patch, original):
    theirs = list(inspect.signature(original).parameters.values())
    signature = inspect.signature(patch)
    ours = [each for each in signature.parameters.values() if each.kind in POSITIONAL][1:]
    positional = [each for each in theirs if each.kind in POSITIONAL]
    for mine, other in zip(ours, positional, strict=False):
        if other.kind not in NAMED or other.name in ("self", "cls"):
            continue
        if mine.kind in NAMED and mine.name != other.name:
            yield f"calls {other.name!r} {mine.name!r}"
        elif mine.kind not in NAMED and mine.default is Parameter.empty:
            yield f"takes {other.name!r} by position alone"
    if any(each.kind is Parameter.VAR_POSITIONAL for each in theirs):
        return  # the signature does not say what is required
    fixed = [each for each in positional if each.kind not in NAMED or each.name in ("self", "cls")]
    named = [each for each in theirs if each.kind in NAMED and each not in fixed]
    required = [each for each in theirs if each.default is Parameter.empty]
    calls = {
        "by keyword": (fixed, named),
        "by position": (positional, [each for each in named if each not in positional]),
        "with defaults": ([each for each in fixed if each in required], [each for each in named if each in required]),
    }
    for style, (args, kwargs) in calls.items():
        try:
            signature.bind(original, *args, **{each.name: None for each in kwargs})
        except TypeError as error:
            yield f"refuses a call {style}: {error}"


def check(features):
    problems = [f"{each.name}: {each.detail}" for each in survey(features) if each.level == "problem"]
    checked = 0
    for activation in (one for each in registry.features.values() for one in each.activations.values()):
        for target in filter(slots.exists, activation.patch.targets if activation.patch.wraps else ()):
            if slots._Slot(target).is_property:
                continue  # nobody passes it arguments
            original = unpatched(slots._Slot(target).function)
            try:
                inspect.signature(original)
            except ValueError:
                continue  # some native functions have none
            checked += 1
            problems += [
                f"{activation.name} on {target} {why}" for why in mismatches(activation.patch.function, original)
            ]
    return {"checked": checked, "problems": problems}


if __name__ == "__main__":
    print(json.dumps(check(sys.argv[1:])))

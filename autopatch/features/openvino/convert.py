"""Patches of `convert_model`. They import torch only for a model that is torch's."""

import inspect
import sys
from contextvars import ContextVar
from typing import Any

from autopatch.compat.openvino import CONVERTS_NARROW_FLOATS
from autopatch.engine.namesakes import why_not_the_library
from autopatch.engine.patch import Function, patch
from autopatch.features import Order

_ALIASES = ["openvino:convert_model", "openvino.tools.ovc:convert_model"]
_MARK = ["autopatch", "precision"]  # in the runtime info of a model that we converted
_SAVED_FORWARD = "_openvino_module_extension_patch_orig_forward"

_being_converted: ContextVar[Any] = ContextVar("being_converted", default=None)


def _model(input_model: Any) -> Any:
    """OpenVINO also takes one in a list."""
    return input_model[0] if isinstance(input_model, list | tuple) and len(input_model) == 1 else input_model


def _is_pytorchs(input_model: Any) -> bool:
    if not (torch := sys.modules.get("torch")) or why_not_the_library("torch"):
        return False
    return isinstance(_model(input_model), torch.nn.Module | torch.jit.ScriptFunction | torch.export.ExportedProgram)


def _module(input_model: Any) -> Any:
    """The model, if it is a PyTorch module in Python."""
    if not _is_pytorchs(input_model):
        return None
    torch, model = sys.modules["torch"], _model(input_model)
    return model if isinstance(model, torch.nn.Module) and not isinstance(model, torch.jit.ScriptModule) else None


def _narrow_module(input_model: Any) -> Any:
    if (model := _module(input_model)) is None:
        return None
    from autopatch.export.openvino.widening import narrow_dtypes

    return model if narrow_dtypes(model) else None


def _options(convert: Function, args: Any, kwargs: Any) -> dict[str, Any]:
    options = dict(inspect.signature(convert).bind(None, *args, **kwargs).arguments)
    del options["input_model"]
    return options


@patch(
    "openvino.tools.ovc.convert:convert_model",
    aliases=_ALIASES,
    unless=CONVERTS_NARROW_FLOATS.unmet,
    order=Order.OPENVINO_CHECK,
)
def compare_with_pytorch(convert: Function, /, input_model: Any, *args: Any, **kwargs: Any) -> Any:
    """After converting a PyTorch module, compare the result with it on the example input and on probes.

    Why: a conversion can be wrong without a word, or right for its example alone.
    """
    if not _is_pytorchs(input_model):
        return convert(input_model, *args, **kwargs)
    from autopatch.export.openvino.checking import Comparison

    comparison = Comparison(_model(input_model), _options(convert, args, kwargs))
    converted = convert(input_model, *args, **kwargs)
    comparison.report(converted)
    return converted


@patch("openvino.tools.ovc.convert:convert_model", aliases=_ALIASES, unless=CONVERTS_NARROW_FLOATS.unmet)
def zero_fully_masked_rows(convert: Function, /, input_model: Any, *args: Any, **kwargs: Any) -> Any:
    """Give zeros for a row of attention in which every key is masked, as PyTorch does.

    Why: OpenVINO gives NaN, which the next layer spreads to every token of a left-padded sequence.
    """
    converted = convert(input_model, *args, **kwargs)
    if _is_pytorchs(input_model):
        from autopatch.export.openvino import attention

        attention.zero_fully_masked_rows(converted)
    return converted


@patch(
    "openvino.tools.ovc.convert:convert_model",
    aliases=_ALIASES,
    unless=CONVERTS_NARROW_FLOATS.unmet,
    order=Order.OPENVINO_CLEAN_UP,
)
def remove_extension_forwards(convert: Function, /, input_model: Any, *args: Any, **kwargs: Any) -> Any:
    """Take the `forward` methods of a `ModuleExtension` off the model when the conversion ends, however it ends.

    Why: they stay on, so the model goes on running the extension, and the next conversion ignores its own.
    """
    if (model := _module(input_model)) is None:
        return convert(input_model, *args, **kwargs)
    forwards = {each: vars(each).get("forward") for each in model.modules() if _SAVED_FORWARD not in vars(each)}
    try:
        return convert(input_model, *args, **kwargs)
    finally:
        for module, forward in forwards.items():
            if vars(module).pop(_SAVED_FORWARD, None) is not None:
                vars(module).pop("forward", None)
                vars(module).update({"forward": forward} if forward else {})


@patch("openvino.tools.ovc.convert:convert_model", aliases=_ALIASES, unless=CONVERTS_NARROW_FLOATS.unmet)
def convert_narrow_floats(convert: Function, /, input_model: Any, *args: Any, **kwargs: Any) -> Any:
    """Convert a model with float16, bfloat16 or float8 weights to one that computes in float32 and keeps them narrow.

    Why: a bfloat16 output reaches numpy labelled as float16, float8 fails, and `model.float()` doubles the size.
    """
    if (model := _narrow_module(input_model)) is None:
        return convert(input_model, *args, **kwargs)
    from autopatch.export.openvino import conversion

    token = _being_converted.set(model)
    try:
        converted = conversion.convert(convert, model, _options(convert, args, kwargs))
    finally:
        _being_converted.reset(token)
    converted.set_rt_info("kept", _MARK)
    return converted


@patch("openvino:save_model", unless=CONVERTS_NARROW_FLOATS.unmet)
def keep_precision_when_saving(save: Function, /, model: Any, output_model: Any, *args: Any, **kwargs: Any) -> Any:
    """Save such a model with each weight in its own precision, unless `compress_to_fp16` is passed.

    Why: by default what was kept in float32, such as the frequencies of a rotary embedding, is rounded to float16.
    """
    if not args and hasattr(model, "has_rt_info") and model.has_rt_info(_MARK):
        kwargs.setdefault("compress_to_fp16", False)
    return save(model, output_model, *args, **kwargs)


@patch(
    "openvino.frontend.pytorch.ts_decoder:TorchScriptPythonDecoder._get_scripted_model",
    unless=CONVERTS_NARROW_FLOATS.unmet,
)
def trace_in_float32(
    trace: Function,
    /,
    self: Any,
    pt_module: Any,
    example_inputs: Any = None,
    skip_freeze: bool = False,
    trace_kwargs: Any = None,
) -> Any:
    """While such a model is traced, cast each narrow tensor to float32 where an operator reads it.

    Why: the trace then holds a narrow constant and a conversion, and the model itself is never cast.
    """
    if pt_module is not _being_converted.get() or example_inputs is None:
        return trace(self, pt_module, example_inputs, skip_freeze, trace_kwargs)
    from autopatch.export.openvino.widening import in_float32

    # The trace's own check would run the model twice more, outside the casts.
    with in_float32(pt_module):
        return trace(self, pt_module, example_inputs, skip_freeze, {"check_trace": False} | (trace_kwargs or {}))


@patch("openvino.tools.ovc.convert:convert_model", aliases=_ALIASES, unless=CONVERTS_NARROW_FLOATS.met)
def report_stock_conversion(convert: Function, /, input_model: Any, *args: Any, **kwargs: Any) -> Any:
    """On an OpenVINO that is too old, say that a model with narrow float weights is converted as in stock.

    Why: that conversion can be wrong without a word.
    """
    if _narrow_module(input_model) is not None:
        CONVERTS_NARROW_FLOATS.check()
    return convert(input_model, *args, **kwargs)

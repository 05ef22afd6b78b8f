"""Patches of torch's exporter."""

import dataclasses
from typing import Any

import torch
from onnxscript import ir

from autopatch.compat.torch_export import FIXES_EXPORTS
from autopatch.engine.patch import Function, patch

_EXPORTER = "torch.onnx._internal.exporter"
_PROMOTION = "torch.onnx._internal.fx.passes.type_promotion"
_HALVES = (torch.float16, torch.bfloat16)
_ALIASES = {"aten.divide": "div", "aten.multiply": "mul", "aten.subtract": "sub"}


@patch(f"{_EXPORTER}._registration:ONNXRegistry.from_torchlib", unless=FIXES_EXPORTS.unmet)
def correct_translations(from_torchlib: Function, /, cls: Any, *args: Any, **kwargs: Any) -> Any:
    """Put correct translations before the stock ones, and after those of `custom_translation_table`.

    Why: some stock translations ignore an argument, overflow, or send integers through floats.
    """
    from autopatch.export.fixes import translations

    registry = from_torchlib(cls, *args, **kwargs)
    translations.install(registry)
    return registry


@patch(f"{_EXPORTER}._building:_get_or_create_constant", unless=FIXES_EXPORTS.unmet)
def keep_zeros_apart(get: Function, /, constant_farm: Any, arg: Any, dtype: Any, opset: Any) -> Any:
    """Keep constants that hold a -0.0 out of the exporter's cache.

    Why: the cache is a dictionary, to which -0.0 equals 0.0, so whichever comes first stands for both.
    """
    numbers = arg if isinstance(arg, list | tuple) else [arg]
    parts = [part for each in numbers if isinstance(each, float | complex) for part in (each.real, each.imag)]
    return get({} if "-0.0" in map(str, parts) else constant_farm, arg, dtype, opset)


@patch(f"{_EXPORTER}._building:OpRecorder._call_op", unless=FIXES_EXPORTS.unmet)
def cast_python_floats_from_float64(
    call: Function, /, self: Any, op_signature: Any, named_inputs: Any, named_attrs: Any, num_outputs: int
) -> Any:
    """Let a Python float keep all its digits when it is cast to float64 or to an integer.

    Why: it becomes a float32 first, so on a float64 tensor `x * 0.1` is right to 8 digits and `x * 1e100` is infinite.
    """
    if op_signature.name in ("Cast", "CastLike") and not op_signature.domain:
        from autopatch.export.fixes import python_floats

        source = named_inputs["input"]
        target = named_attrs.get("to") or getattr(named_inputs.get("target_type"), "dtype", None)
        narrow = target in (ir.DataType.FLOAT, ir.DataType.FLOAT16, ir.DataType.BFLOAT16)
        if not narrow and python_floats.is_float(source):
            named_inputs = {**named_inputs, "input": python_floats.in_float64(source).value}
    return call(self, op_signature, named_inputs, named_attrs, num_outputs)


@patch(f"{_PROMOTION}:ElementwiseTypePromotionRule.preview_type_promotion", unless=FIXES_EXPORTS.unmet)
def scale_halves_in_float32(preview: Function, /, self: Any, args: Any, kwargs: Any) -> Any:
    """Multiply or divide a half-precision tensor by a Python number in float32, as PyTorch does, where it matters.

    Why: the number is rounded to the tensor's dtype, so in float16 `x / 1e5` and `x * 1e-8` are always 0, and a
    quotient that is rounded to a whole number can be off by one.
    """
    plan = preview(self, args, kwargs)
    if self.op_name not in ("mul", "div", "true_divide", "floor_divide") or plan.out_dtype not in _HALVES:
        return plan
    limits = torch.finfo(plan.out_dtype)
    rounds = self.op_name == "floor_divide" or kwargs.get("rounding_mode")
    numbers = [abs(each) for each in args if isinstance(each, int | float) and each]
    if any(rounds or not limits.tiny <= number <= limits.max for number in numbers):
        return dataclasses.replace(plan, args_dtypes=dict.fromkeys(plan.args_dtypes, torch.float32))
    return plan


@patch(f"{_PROMOTION}:TypePromotionTable.get_rule", unless=FIXES_EXPORTS.unmet)
def promote_for_aliases(get_rule: Function, /, self: Any, py_op: Any) -> Any:
    """Give `torch.divide`, `multiply` and `subtract` the type promotion of their short names.

    Why: they have none, so for integers `divide(x, 2)` is truncated and `multiply(x, 0.5)` is 0.
    """
    return get_rule(self, _by_short_name(py_op))


@patch(f"{_PROMOTION}:find_compatible_op_overload", unless=FIXES_EXPORTS.unmet)
def promote_to_short_names(find: Function, /, op: Any, args: Any, kwargs: Any) -> Any:
    """Once the arguments of such an operator are promoted, call it by its short name.

    Why: torch 2.10 finds the overload by running the operator, and fails if that shows another name.
    """
    return find(_by_short_name(op), args, kwargs)


def _by_short_name(operator: Any) -> Any:
    short_name = _ALIASES.get(str(operator))
    return getattr(torch.ops.aten, short_name) if short_name else operator


@patch(f"{_PROMOTION}:_TypePromotionInterpreter._maybe_promote_node", unless=FIXES_EXPORTS.unmet)
def compare_in_half_precision(promote: Function, /, self: Any, node: Any, rule: Any) -> Any:
    """Round what is compared with a float16 or bfloat16 tensor to that dtype, as PyTorch does.

    Why: both sides go straight to float32, where a tensor that was filled with 0.1 no longer equals 0.1.
    """
    if rule.op_name in ("eq", "ne", "lt", "le", "gt", "ge") and len(node.args) == 2:
        common = torch.result_type(*(_for_promotion(each) for each in self.fetch_args_kwargs_from_env(node)[0]))
        if common in _HALVES:
            node.args = tuple(self._maybe_promote_arg(node, each, common) for each in node.args)
    return promote(self, node, rule)


def _for_promotion(operand: Any) -> Any:
    """A symbolic number promotes as any other number does, and asking for its value would make it static."""
    return 0 if isinstance(operand, torch.SymInt | torch.SymFloat | torch.SymBool) else operand


@patch(f"{_EXPORTER}._core:_prepare_exported_program_for_export", unless=FIXES_EXPORTS.unmet)
def keep_the_casts_of_outputs(prepare: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Give an output's name to the cast that type promotion puts behind it.

    Why: outputs are found by name, so the cast is dropped and a model that ends in a float16 `sum` returns float32.
    """
    program = prepare(*args, **kwargs)
    for spec, node in zip(program.graph_signature.output_specs, program.graph.output_node().args[0], strict=True):
        is_cast = getattr(node, "target", None) == torch.ops.prims.convert_element_type.default
        if is_cast and (source := node.args[0]).name == spec.arg.name:
            source.name, node.name = node.name, source.name
            program.graph_module.recompile()
    return program


@patch(f"{_EXPORTER}._ir_passes:rename_inputs", unless=FIXES_EXPORTS.unmet)
def keep_input_names_apart(rename: Function, /, model: Any, new_names: Any) -> Any:
    """Give another name to any value of the graph that has one of the user's `input_names`.

    Why: a file in which two values share a name does not load.
    """
    from autopatch.export.fixes import names

    names.make_way(model, model.graph.inputs, new_names)
    return rename(model, new_names)


@patch(f"{_EXPORTER}._ir_passes:rename_outputs", unless=FIXES_EXPORTS.unmet)
def keep_output_names_apart(rename: Function, /, model: Any, new_names: Any) -> Any:
    """Do the same for `output_names`.

    Why: values are named after their operators, so `embedding` or `linear` is often taken.
    """
    from autopatch.export.fixes import names

    names.make_way(model, model.graph.outputs, new_names)
    return rename(model, new_names)

"""Patches of the torch.export-based exporter. They only watch it."""

from contextvars import ContextVar
from typing import Any

from autopatch.compat.torch_export import CHECKS_DYNAMO_EXPORTS
from autopatch.engine.patch import Function, patch
from autopatch.export import source
from autopatch.features.onnx_check import steps

_export: ContextVar[Any] = ContextVar("export", default=None)


def _begin(**fields: Any) -> Any:
    if not steps.begin():
        return None
    from autopatch.export.checks.dynamo_export import ExportChecks

    return ExportChecks(**fields)


def _finish(onnx_program: Any) -> list[Any] | None:
    """The results so far, if the export is being checked."""
    checks = _export.get()
    _export.set(None)
    if not checks or onnx_program.exported_program is None:  # torch fell back on the TorchScript exporter
        return None
    return list(checks.finish(onnx_program))


@patch("torch.onnx._internal.exporter._compat:export_compat", unless=CHECKS_DYNAMO_EXPORTS.unmet)
def check_export(export: Function, /, model: Any, args: Any, f: Any = None, **kwargs: Any) -> Any:
    """Check the optimizer and the whole model, and report on the export.

    Why: the exporter gives wrong models without a word.
    """
    checks = _begin(title=type(model).__name__, destination=f, opset=kwargs.get("opset_version"))
    if checks:
        checks.sizes.dynamic_shapes, checks.sizes.dynamic_axes = (
            kwargs.get("dynamic_shapes"),
            kwargs.get("dynamic_axes"),
        )
    token = _export.set(checks)
    try:
        onnx_program = export(model, args, f, **kwargs)
        if (results := _finish(onnx_program)) is not None:
            steps.publish(checks.title, results)
        return onnx_program
    finally:
        _export.reset(token)
        source.forget()


@patch("torch.onnx._internal.exporter._core:export", unless=CHECKS_DYNAMO_EXPORTS.unmet)
def probe_export(export: Function, /, model: Any, args: Any = (), kwargs: Any = None, **options: Any) -> Any:
    """Keep the eager model and its example, to compare the export with it on other values and sizes.

    Why: an export can be right for its example alone.
    """
    if checks := _export.get():
        checks.prepare_probes(model, args, kwargs, options.get("dynamic_shapes"))
    return export(model, args, kwargs, **options)


@patch("torch.onnx._internal.exporter._onnx_program:ONNXProgram.save", unless=CHECKS_DYNAMO_EXPORTS.unmet)
def check_before_saving(save: Function, /, self: Any, destination: Any, **kwargs: Any) -> Any:
    """Finish the check of an export before its file is written, and load the file afterwards.

    Why: in strict mode a wrong model must not be saved, and a right one can be saved as a file that does not load.
    """
    checks = _export.get()
    if checks and destination is not checks.destination:  # `verify=True` saves a copy earlier
        return save(self, destination, **kwargs)
    if checks and (results := _finish(self)) is not None:
        steps.refuse_if_wrong(checks.title, results)
        title, example = checks.title, checks.example
    elif not checks and steps.begin():  # a program that is saved after its export
        title, example, results = "ONNXProgram.save", None, []
    else:
        return save(self, destination, **kwargs)
    from autopatch.export.checks import saved_file

    saved = save(self, destination, **kwargs)
    if kwargs.get("include_initializers", True):  # else it is not meant to load
        results = saved_file.with_check_of(destination, example, results)
    if results:
        steps.publish(title, results, is_saved=True)
    return saved


@patch(
    "torch.fx.proxy:TracerBase.create_node",
    "torch.fx.experimental.proxy_tensor:_ModuleStackTracer.create_node",
    unless=CHECKS_DYNAMO_EXPORTS.unmet,
)
def note_source_line(create_node: Function, /, self: Any, *args: Any, **kwargs: Any) -> Any:
    """Remember the stack at which each operator of an export is captured.

    Why: torch's record leaves out functions that are not named `forward`, and the faulty line is often in one.
    Which of the two tracers writes that record depends on the version.
    """
    node = create_node(self, *args, **kwargs)
    if (checks := _export.get()) and checks.captured is None and node.stack_trace:
        source.remember(node.stack_trace)
    return node


@patch(
    "torch.fx.experimental.sym_node:SymNode.guard_bool",
    "torch.fx.experimental.sym_node:SymNode.guard_int",
    unless=CHECKS_DYNAMO_EXPORTS.unmet,
)
def note_guard_line(guard: Function, /, self: Any, *args: Any, **kwargs: Any) -> Any:
    """Remember each line at which the model's code branches on a size, or makes a Python number of it.

    Why: the export holds only where that comes out as it did for the example, and torch forgets the place.
    """
    value = guard(self, *args, **kwargs)
    if (checks := _export.get()) and checks.captured is None and (lines := source.asking_lines()):
        checks.sizes.decisions.append((self._expr, value, lines))
    return value


@patch("torch.onnx._internal.exporter._core:_prepare_exported_program_for_export", unless=CHECKS_DYNAMO_EXPORTS.unmet)
def note_captured_program(prepare: Function, /, exported_program: Any, **kwargs: Any) -> Any:
    """Remember the program as it was captured.

    Why: it stands for PyTorch in the check of the whole model on the example, and holds the exporter's guards.
    """
    if checks := _export.get():
        checks.captured = exported_program
    return prepare(exported_program, **kwargs)


@patch("torch.onnx._internal.exporter._core:_translate_fx_graph", unless=CHECKS_DYNAMO_EXPORTS.unmet)
def note_translations(translate: Function, /, fx_graph: Any, *args: Any, **kwargs: Any) -> Any:
    """Remember which ONNX values each operator became.

    Why: the check cuts each translation out of the real model, and so tests what was really exported.
    """
    values = translate(fx_graph, *args, **kwargs)
    if checks := _export.get():
        checks.translated[fx_graph] = values
    return values


@patch("torch.onnx._internal.exporter._core:_exported_program_to_onnx_program", unless=CHECKS_DYNAMO_EXPORTS.unmet)
def check_operators(convert: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Run each operator in PyTorch, and its translation in ONNX Runtime, on the same inputs.

    Why: in a run of the whole model, one wrong operator makes all later ones look wrong.
    """
    onnx_program = convert(*args, **kwargs)
    if checks := _export.get():
        checks.opset = checks.opset or kwargs["registry"].opset_version
        checks.check_operators(onnx_program)
    return onnx_program


@patch("torch.onnx._internal.exporter._onnx_program:ONNXProgram.optimize", unless=CHECKS_DYNAMO_EXPORTS.unmet)
def check_optimizer(optimize: Function, /, self: Any) -> Any:
    """Keep the model as it was before the optimizer, to compare the two.

    Why: the optimizer deletes additions such as `+ 1e-8`, which no check of a single operator can see.
    """
    in_export = _export.get()
    checks = in_export or (self.exported_program is not None and _begin())
    if checks:
        checks.keep_unoptimized(self.model)
    result = optimize(self)
    if checks and not in_export:
        steps.publish("ONNXProgram.optimize", checks.check_optimizer(self))
    return result

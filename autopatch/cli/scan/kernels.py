"""Code for NVIDIA GPUs that the repository brings along, and the CUDA graphs that npu and cpu refuse."""

import ast
from collections.abc import Iterator

from autopatch.cli.scan.findings import Finding, Level
from autopatch.cli.scan.source import Source
from autopatch.cli.scan.syntax import FUNCTIONS, argument, dotted, excerpt, keyword, last_name, string, words

_BUILD = "builds a CUDA extension, which is refused"
_GRAPHS = ("CUDAGraph", "make_graphed_callables")
_HINTS = ("jit", "CUDAExtension", *_GRAPHS)


def cuda_source(file: str) -> Finding:
    return Finding("kernel", "note", file, None, "", "CUDA source, which is not translated")


def find(source: Source) -> Iterator[Finding]:
    hints = [*_HINTS, "load", "extension("] if source.mentions("cpp_extension") else _HINTS
    for node in source.near(hints):
        if isinstance(node, FUNCTIONS):
            yield from _decorated(source, node)
        elif isinstance(node, ast.Call) and last_name(node.func) in _GRAPHS:
            yield source.finding("kernel", "note", node.lineno, excerpt(node.func), "a CUDA graph, which is refused")
        elif isinstance(node, ast.Call) and (level := _builds_for_cuda(source, node)):
            detail = _BUILD if level == "problem" else "builds an extension for CUDA, or else in C++ alone"
            yield source.finding("kernel", level, node.lineno, _name(source, node) or excerpt(node.func), detail)


def extension_names(source: Source) -> set[str]:
    """The modules that a build script makes with CUDA."""
    return {each.subject for each in find(source) if each.detail == _BUILD}


def _decorated(source: Source, function: ast.FunctionDef | ast.AsyncFunctionDef) -> Iterator[Finding]:
    for decorator in function.decorator_list:
        name = dotted(decorator.func if isinstance(decorator, ast.Call) else decorator)
        if name in ("triton.jit", "triton_jit") or (name == "jit" and source.mentions("from triton")):
            detail = "a triton kernel; under cuda-libs it loads, and raises if it is launched"
            yield source.finding("kernel", "note", function.lineno, function.name, detail)
        elif name in ("cuda.jit", "numba.cuda.jit"):
            detail = "a CUDA kernel of numba, which is not translated"
            yield source.finding("kernel", "note", function.lineno, function.name, detail)


def _builds_for_cuda(source: Source, call: ast.Call) -> Level | None:
    """A note if the script chooses between CUDA and plain C++."""
    if not source.mentions("cpp_extension"):
        return None
    name = last_name(call.func)
    if name == "load_inline":
        return "problem" if argument(call, 2, "cuda_sources") else None
    if name == "load":
        sources = argument(call, 1, "sources")
        files = " ".join(words(each) for each in (sources, *source.values(sources))) if sources else ""
        return "problem" if ".cu " in f"{files} " or keyword(call, "extra_cuda_cflags") else None
    choices = " ".join([name.lower(), *(words(each) for each in source.values(call.func))]).split()
    if "cudaextension" not in choices:
        return None
    return "note" if "cppextension" in choices else "problem"


def _name(source: Source, call: ast.Call) -> str | None:
    name = argument(call, 0, "name")
    return string([name, *source.values(name)][-1]) if name else None

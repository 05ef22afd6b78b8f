import pytest

from autopatch.cli.scan import stand_ins
from autopatch.cli.scan.uncovered import NOT_COVERED
from autopatch.features._shared import COVERED

SETUP = "from torch.utils.cpp_extension import *\n"


@pytest.mark.parametrize(
    ("code", "guard"),
    [
        ("import os, cupy as cp", "none"),
        ("importlib.import_module('cupy')", "none"),
        ("class A:\n import cupy", "none"),
        ("try: import cupy\nexcept ImportError: cupy = None", "try"),
        ("try: import cupy\nexcept (OSError, ModuleNotFoundError): pass", "try"),
        ("try: import cupy\nexcept: pass", "try"),
        ("try: import cupy\nexcept ValueError: pass", "none"),
        ("try: import cupy\nexcept ImportError: raise RuntimeError('install it')", "none"),
        ("try: import cupy\nexcept ImportError: print('no'); sys.exit(1)", "none"),
        ("try: import cupy\nexcept ImportError: raise\nexcept Exception: pass", "none"),
        ("try:\n try: import cupy\n except ImportError: raise\nexcept Exception: pass", "try"),
        ("try: import other\nexcept ImportError: import cupy", "none"),
        ("try: import other\nexcept ImportError: pass\nelse: import cupy", "none"),
        ("try: import cupy\nexcept ImportError: pass\nelse: import cupy.fft", "try"),
        ("try:\n def f(): import cupy\nexcept ImportError: pass", "function"),
        ("def f():\n try: import cupy\n except ImportError: pass", "try"),
        ("with contextlib.suppress(ImportError): import cupy", "try"),
        ("with contextlib.suppress(KeyError): import cupy", "none"),
        ("if typing.TYPE_CHECKING: import cupy", "type-checking"),
        ("if TYPE_CHECKING: pass\nelse: import cupy", "condition"),
        ("if is_cupy_available(): import cupy", "availability"),
        ("if HAS_CUPY and fast: import cupy", "availability"),
        ("if HAS_CUPY or fast: import cupy", "condition"),
        ("if find_spec('cupy') is not None: import cupy", "availability"),
        ("if find_spec('cupy') is None: import cupy", "condition"),
        ("if not is_cupy_available(): pass\nelse: import cupy", "availability"),
        ("def f():\n if not HAS_CUPY: return\n import cupy", "availability"),
        ("if torch.cuda.is_available(): import cupy", "none"),
        ("if has_gpu: import cupy", "condition"),
        ("if args.fast: import cupy", "condition"),
        ("if __name__ == '__main__': import cupy", "none"),
    ],
)
def test_guards(scan, code, guard):
    level = {"none": "problem", "function": "note", "condition": "note"}.get(guard, "ok")
    assert {(each.guard, each.level, each.covered) for each in scan(code).findings} == {(guard, level, False)}


@pytest.fixture
def toy_stand_ins(tmp_path, monkeypatch):
    files = {
        "apex/__init__.py": "from . import amp as mixed\nfrom .norms import *\n__version__ = '1'",
        "apex/amp.py": "def initialize(): local = 1\nclass Scaler: ...",
        "apex/norms.py": "first, second = 1, 2",
        "triton.py": "def __getattr__(name): ...",
    }
    for name, text in files.items():
        (tmp_path / "packages" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "packages" / name).write_text(text)
    monkeypatch.setattr(stand_ins, "FOLDER", tmp_path / "packages")
    for function in (stand_ins._file, stand_ins._names):
        monkeypatch.setattr(stand_ins, function.__name__, function.__wrapped__)


@pytest.mark.parametrize(
    ("code", "covered", "lacking"),
    [
        ("import apex.amp, apex.contrib", ["apex.amp"], ["apex.contrib"]),
        ("from apex.amp import (\n Scaler,\n local,\n)", ["apex.amp.Scaler"], ["apex.amp.local"]),
        ("from apex import second, third", ["apex.second"], ["apex.third"]),
        ("from apex.amp import *", ["apex.amp"], []),
        ("from triton.any.thing import at_all", ["triton.any.thing.at_all"], []),
        ("import apex\napex.__version__, apex.amp.Scaler.x, apex.contrib.f()", ["apex"], ["apex.contrib.f"]),
        ("from apex import mixed as m\nm.initialize(); m.init()", ["apex.mixed"], ["apex.mixed.init"]),
    ],
)
def test_coverage_is_by_name(scan, toy_stand_ins, code, covered, lacking):
    findings = scan(code).findings
    assert [each.subject for each in findings if each.covered and each.level == "ok"] == covered
    assert [each.subject for each in findings if not each.covered and each.level == "problem"] == lacking


def test_the_real_stand_ins_are_read():
    assert {name for name in COVERED | NOT_COVERED if stand_ins.offers(name)} == COVERED
    assert all(map(stand_ins.offers, ["flash_attn.flash_attn_func", "xformers.ops.SwiGLU", "triton.runtime.jit"]))
    assert not any(map(stand_ins.offers, ["flash_attn.models.gpt", "apex.nothing", "pynvml.nothing"]))


@pytest.mark.parametrize(
    ("files", "reported"),
    [
        ({"train.py": "import cupy", "cupy.py": ""}, False),
        ({"tools/train.py": "import cupy.fft", "cupy/__init__.py": ""}, False),
        ({"train.py": "import cupy", "src/cupy/__init__.py": ""}, False),
        ({"train.py": "from cupy import util", "cupy/util.py": ""}, False),
        ({"lib/train.py": "from . import cupy\nfrom .cupy import x"}, False),
        ({"train.py": "import cupyish, numba, cuda.mine, bitsandbytes\n'import cupy'  # import cupy"}, False),
        ({"train.py": "from cuda import cudart"}, True),
        ({"train.py": "import cupy", "cupy/setup.py": ""}, True),
        ({"lib/train.py": "import cupy", "lib/cupy.py": "", "lib/__init__.py": ""}, True),
        ({"backends/cupy.py": "import cupy"}, True),
    ],
)
def test_namesakes(scan, files, reported):
    assert bool(scan(files).findings) == reported


def test_the_repositorys_own_extensions(scan):
    result = scan(
        {
            "setup.py": SETUP
            + "NAME = 'fast'\nCUDAExtension(NAME, [])\nCUDAExtension(name='lib._C')\nCppExtension('c')",
            "lib/__init__.py": "from . import _C, plain",
            "train.py": "import fast, c, lib\nfrom lib._C import op",
        }
    )
    assert [(each.kind, each.file, each.line, each.subject) for each in result.findings] == [
        ("import", "lib/__init__.py", 1, "lib._C"),
        ("kernel", "setup.py", 3, "fast"),
        ("kernel", "setup.py", 4, "lib._C"),
        ("import", "train.py", 1, "fast"),
        ("import", "train.py", 2, "lib._C.op"),
    ]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("@triton.autotune([])\n@triton.jit\ndef add(): ...", [("note", 3, "add")]),
        ("@triton.jit(debug=True)\ndef add(): ...", [("note", 2, "add")]),
        ("@cuda.jit\ndef add(): ...", [("note", 2, "add")]),
        ("@jax.jit\n@torch.jit.script\n@jit\ndef add(): ...", []),
        ("graph = torch.cuda.CUDAGraph()", [("note", 1, "torch.cuda.CUDAGraph")]),
        (SETUP + "load('op', sources=['a.cpp', f'{here}/a.cu'])", [("problem", 2, "op")]),
        (SETUP + "load('op', ['a.cpp']); torch.load(file)", []),
        (SETUP + "load_inline('op', '', cuda_sources=text)", [("problem", 2, "op")]),
        (SETUP + "extension = CppExtension\nif gpu: extension = CUDAExtension\nextension('op')", [("note", 4, "op")]),
    ],
)
def test_kernels(scan, code, expected):
    assert [(each.level, each.line, each.subject) for each in scan(code).findings if each.kind == "kernel"] == expected

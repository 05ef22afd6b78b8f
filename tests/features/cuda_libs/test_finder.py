"""Which module an import gets: the real package, the repository's own, or the stand-in."""

import json
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder

import pytest

from autopatch.features._shared import COVERED
from autopatch.features._shared.cuda.failed_imports import stand_in_for
from autopatch.features.cuda_libs import installed, loading
from autopatch.features.cuda_libs.metadata import StandInDistribution
from tests.rigs.cases import Program
from tests.rigs.runner import messages

PROBES = Program(__file__, "programs/probes.py")
WITH_TORCH = Program(__file__, "programs/with_torch.py")
NO_CUDA = "raise ImportError('libcudart.so.12: cannot open shared object file: No such file or directory')"
NATIVE = EXTENSION_SUFFIXES[0]


@pytest.fixture
def site(run):
    """The folder that `probes.py` puts first on `sys.path`."""
    return run.cwd


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def install(folder, name, files):
    write(folder, files | {f"{name}-0.9.dist-info/METADATA": f"Name: {name}\nVersion: 0.9\n"})


def probe(run, case, *args):
    return run(case, *args, features="cuda-libs")


def probe_with_torch(run, case, *args, **options):
    return run(WITH_TORCH.call, case.file, case.function, *args, features="cpu,cuda-libs", **options)


@pytest.mark.parametrize("name", sorted(COVERED))
def test_every_covered_package_has_a_stand_in_with_a_version(name):
    assert StandInDistribution(name, loading.source_of(name)).version[0].isdecimal()


@pytest.mark.parametrize("case", PROBES.checks, ids=str)
def test_probes(run, case):
    probe(run, case)


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("flash_attn", {"flash_attn/__init__.py": ""}),
        ("flash_attn", {"flash_attn/__init__.py": "", f"flash_attn_2_cuda{NATIVE}": "libc10_hip.so"}),
        ("apex", {"apex/__init__.py": "", f"apex_C{NATIVE}": "libascendcl.so"}),
        ("triton", {"triton/__init__.py": "", "triton/_C/libtriton.so": "libcuda.so.1"}),
    ],
    ids=["pure-python", "rocm", "ascend", "triton"],
)
def test_an_installed_package_that_may_work_is_kept(run, site, name, files):
    install(site, name, files)
    result = probe(run, PROBES.describe, name)
    assert (result.stdout, result.stderr) == ("real 0.9\n", "")


@pytest.mark.parametrize("first", ["pynvml", "flash_attn"])
def test_the_real_xformers_is_not_shown_the_stand_in_for_flash_attn(run, site, first):
    asks = "import importlib.util; assert not importlib.util.find_spec('flash_attn')"
    install(site, "xformers", {"xformers/__init__.py": "", "xformers/flash.py": asks})
    run(["-c", f"import {first}, xformers.flash, flash_attn"], features="cuda-libs")


@pytest.mark.parametrize("file", ["pynvml.py", "xformers/__init__.py", "apex/layers.py", "flash_attn/ops/own.py"])
def test_so_is_a_repositorys_own_module(run, site, file):
    write(site, {file: ""})
    result = probe(run, PROBES.describe, file.partition("/")[0].removesuffix(".py"))
    assert (result.stdout.split()[0], result.stderr) == ("real", "")


@pytest.mark.parametrize("files", [{"apex/setup.py": "", "apex/apex/__init__.py": ""}, {"apex/README.md": ""}])
def test_a_folder_that_only_has_the_name_is_no_package(run, site, files):
    write(site, files)
    assert probe(run, PROBES.find, "apex").stdout == "stand-in\n"


@pytest.mark.parametrize(
    ("name", "files", "reason"),
    [
        ("pynvml", {"pynvml.py": ""}, "no NVIDIA driver"),
        ("flash_attn", {"flash_attn/__init__.py": NO_CUDA}, "libcudart.so.12"),
        ("flash_attn", {"flash_attn/__init__.py": "raise OSError('undefined symbol: _ZN3c10')"}, "undefined symbol"),
        ("flash_attn", {"flash_attn/__init__.py": "from . import extra; import flash_attn_2_cuda"}, "flash_attn_2"),
        ("flash_attn", {"flash_attn/__init__.py": "", f"flash_attn_2_cuda{NATIVE}": "libcudart.so"}, "NVIDIA GPU"),
        ("xformers", {"xformers/__init__.py": "", "xformers/_C.so": "libc10_cuda.so"}, "NVIDIA GPU"),
        ("rotary_emb", {f"rotary_emb{NATIVE}": "libcudart.so.11.0"}, "NVIDIA GPU"),
    ],
    ids=["no-driver", "no-cuda", "other-torch", "not-built", "flash-attn", "xformers", "extension"],
)
def test_one_that_cannot_work_is_replaced_whole_with_a_line(run, site, name, files, reason):
    install(site, name, files | ({f"{name}/extra.py": ""} if f"{name}/__init__.py" in files else {}))
    result = probe_with_torch(run, PROBES.describe_replaced, name)
    assert result.stdout.startswith("stand-in") and "0.9" not in result.stdout
    (line,) = messages(result)
    assert f"takes the place of the installed {name}" in line and reason in line


def test_so_is_an_extension_that_does_not_link(run, site):
    write(site, {"a.c": "extern int gone; int PyInit_rotary_emb(void) { return gone; }"})
    subprocess.run(["cc", "-shared", "-fPIC", "a.c", "-o", f"rotary_emb{NATIVE}"], cwd=site, check=True)
    result = probe_with_torch(run, PROBES.describe, "rotary_emb")
    assert result.stdout.startswith("stand-in") and "undefined symbol: gone" in result.stderr


@pytest.mark.parametrize(
    ("name", "source", "is_installed"),
    [("flash_attn", "import no_such_dependency", True), ("flash_attn", NO_CUDA, False), ("triton", NO_CUDA, True)],
    ids=["another-cause", "own-module", "triton"],
)
def test_other_failed_imports_stay_failed(run, site, name, source, is_installed):
    files = {f"{name}/__init__.py": source}
    install(site, name, files) if is_installed else write(site, files)
    result = run(PROBES.describe, name, features="cuda-libs", check=False)
    assert result.returncode == 1 and f"{name}/__init__.py" in result.stderr and not messages(result)


def test_an_editable_install_counts_as_installed(tmp_path, monkeypatch):
    origin = {"url": (tmp_path / "a clone").as_uri(), "dir_info": {"editable": True}}
    install(tmp_path, "apex", {"apex-0.9.dist-info/direct_url.json": json.dumps(origin)})
    write(tmp_path, {"a clone/apex/__init__.py": "", "other/apex/__init__.py": ""})
    monkeypatch.syspath_prepend(tmp_path)
    specs = [PathFinder.find_spec("apex", [str(tmp_path / each)]) for each in ("a clone", "other")]
    assert list(map(installed.is_installed, specs)) == [True, False]


@pytest.mark.parametrize("name", ["pynvml", "rotary_emb"])
def test_with_a_gpu_nothing_is_useless(tmp_path, monkeypatch, name):
    write(tmp_path, {"pynvml.py": "", f"rotary_emb{NATIVE}": "libcudart.so"})
    monkeypatch.setattr(installed, "has_gpu", lambda: True)
    assert installed.why_useless(PathFinder.find_spec(name, [str(tmp_path)])) is None


def test_start_up_imports_no_stand_in_and_leaves_import_statements_alone(run):
    code = "import sys; assert type(__import__) is type(len); print(*sys.modules)"
    loaded = set(run(code, features="cuda-libs").stdout.split())
    assert not loaded & {"torch", "ctypes", "autopatch.features.cuda_libs.installed", *COVERED}


def test_under_autopatch_run_and_in_a_spawned_child(run):
    child = "import pynvml; print(pynvml.__file__)"
    code = f"import multiprocessing as m; p = m.get_context('spawn').Process(target=exec, args=({child!r},)); p.start()"
    result = run(["-m", "autopatch", "run", "cuda-libs", "--", sys.executable, "-c", code])
    assert result.stdout.startswith(loading.FOLDER)


@pytest.mark.parametrize("feature", ["cpu", "npu"])
def test_without_the_feature_a_failed_import_gets_advice_also_before_torch(run, feature):
    result = run("from flash_attn.ops import rms_norm", features=feature, check=False)
    (line,) = messages(result)
    assert "No module named 'flash_attn'" in result.stderr and line.endswith(f"AUTOPATCH={feature},cuda-libs")


def test_and_only_that_advice_when_it_dies_of_libcudart_after_torch(run, site):
    install(site, "flash_attn", {"flash_attn/__init__.py": NO_CUDA})
    (line,) = messages(probe_with_torch(run, PROBES.describe_without_the_feature, "flash_attn", check=False))
    assert "cuda-libs" in line


def test_but_none_for_a_guarded_import(run):
    result = run("try: import apex\nexcept ImportError: pass\nimport other", features="cpu", check=False)
    assert result.returncode == 1 and not messages(result)


@pytest.mark.parametrize(
    ("code", "package"),
    [
        ("import importlib.metadata as m; m.version('flash-attn')", "flash_attn"),
        ("try: import apex\nexcept ImportError: raise ImportError('please install it')", "apex"),
        ("try: import apex\nexcept ImportError as error: raise RuntimeError from error", "apex"),
        ("raise ImportError('packages that were not found in your environment: einops, xformers. Run')", "xformers"),
        ("try: import apex\nexcept ImportError: 1 / 0", None),
        ("raise ModuleNotFoundError(name='apex.own_part')", None),
        (NO_CUDA, None),
    ],
)
def test_which_errors_a_stand_in_would_mend(code, package):
    with pytest.raises(Exception) as caught:
        exec(code, {})
    assert stand_in_for(caught.value) == package

import json
import os

import pytest

from autopatch.cli import main

TRAIN = """\
import torch, triton
import cupy
open("ran", "w")
out_dir = "out"
amp = x.device.type == "cuda"
x.cuda().double()
"""
REPORT = """\
CUDA-only imports
  problem: not guarded; no stand-in
    train.py:2  cupy
  ok: not guarded; covered by cuda-libs
    train.py:1  triton

Kernels
  note: CUDA source, which is not translated
    csrc/op.cu

Comparisons with CUDA
  problem: stays false: a tensor shows its real device; use is_cuda
    train.py:5  x.device.type == 'cuda'

float64
  note: float64 on the device; the NPU lacks most kernels for it
    train.py:6  x.cuda().double()

Hard-coded folders
  ok: output; mapped
    train.py:4  ./out

Skipped
  pipe.py  not a regular file

2 Python files in {}: 2 problems, 2 notes, 1 skipped.
Try this in that folder, with your own s3://BUCKET:
AUTOPATCH=npu,cpu,cuda-libs,petrel AUTOPATCH_PETREL_MAP=./out=s3://BUCKET/repo/out python train.py
"""


def test_the_report_needs_neither_torch_nor_the_repository(cli, run, toys, scan, repository):
    toys.write("torch.py", "raise SystemExit('torch was imported')")
    os.mkfifo(repository / "pipe.py")
    scan({"train.py": TRAIN, "csrc/op.cu": ""})
    result = cli("scan", repository)
    assert (result.stdout, result.stderr) == (REPORT.format(repository), "")
    assert not list(run.cwd.iterdir())


def test_json(scan, repository, capsys):
    scan("import cupy\nout_dir = 'out'")
    assert main(["scan", str(repository), "--json"]) == 0
    of_import = {"subject": "cupy", "detail": "not guarded; no stand-in", "guard": "none", "covered": False}
    of_folder = {"subject": "./out", "detail": "output; mapped", "role": "output", "mapped": True}
    assert json.loads(capsys.readouterr().out) == {
        "folder": str(repository),
        "files": 1,
        "findings": [
            {"kind": "import", "level": "problem", "file": "train.py", "line": 1} | of_import,
            {"kind": "folder", "level": "ok", "file": "train.py", "line": 2} | of_folder,
        ],
        "features": ["npu", "cpu", "petrel"],
        "map": {"./out": "s3://BUCKET/repo/out"},
        "command": "AUTOPATCH=npu,cpu,petrel AUTOPATCH_PETREL_MAP=./out=s3://BUCKET/repo/out python train.py",
    }


def test_long_lists_are_cut_except_of_problems(scan, repository, capsys):
    scan({f"{number}.cu": "" for number in range(25)} | {"a.py": "import cupy\n" * 25})
    main(["scan", str(repository)])
    text = capsys.readouterr().out
    assert (text.count(".cu\n"), text.count("cupy\n")) == (20, 25) and "and 5 more" in text


def test_odd_names_are_escaped(cli, scan, repository):
    scan({os.fsdecode(b"\xff\x1b[2J\n\xc3\xa9.py"): "import cupy"})
    assert r"\udcff\x1b[2J\n\xe9.py:1  cupy" in cli("scan", repository, env={"PYTHONIOENCODING": "ascii"}).stdout


@pytest.mark.parametrize(
    ("folder", "message"),
    [("nothing", "No such file"), ("", "No such file"), (__file__, "is a file"), ("s3://b/repo", "copy or clone")],
    ids=["missing", "empty", "file", "URL"],
)
def test_a_bad_folder(capsys, folder, message):
    with pytest.raises(SystemExit, match="2"):
        main(["scan", folder])
    assert message in capsys.readouterr().err

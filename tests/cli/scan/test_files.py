import errno
import json
import os

import pytest

from autopatch.cli.scan import scanning


def places(result):
    return [(each.kind, each.file, each.line) for each in result.findings]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf#\nimport cupy",
        "# coding: gbk 中文\nimport cupy".encode("gbk"),
        b"#\r\nimport cupy\r\n",
        b"#\rimport cupy\r",
        "'İ\u2028' \x0c\nimport cupy".encode(),
        b"'\\d' is 1\nimport cupy",
    ],
)
def test_odd_files_that_python_accepts(scan, content):
    assert places(scan({"a.py": content})) == [("import", "a.py", 2)]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        pytest.param(b"print 'hello'", "does not parse", id="Python 2"),
        pytest.param(b"x = 1\0", "null bytes", id="null"),
        pytest.param(b"\n\nx = '\xe9'", "utf-8", id="Latin-1"),
        pytest.param("x = 1".encode("utf-16"), "does not parse", id="UTF-16"),
        pytest.param(b"# coding: nothing", "unknown encoding", id="no such encoding"),
        pytest.param(b"# coding: hex", "not a text encoding", id="no text encoding"),
        pytest.param(b"(" * 1000 + b")" * 1000, "nested", id="brackets"),
        pytest.param(b"-" * 10_000 + b"1", "nested", id="signs"),
        pytest.param(b"1" + b"+1" * 100_000, "nested", id="sum"),
        pytest.param(b"#" * 2_000_001, "larger than 2 MB", id="huge"),
    ],
)
def test_a_file_that_does_not_parse_is_named_and_skipped(scan, content, reason):
    bad, good = scan({"a.py": content, "b.py": "import cupy"}).findings
    assert (bad.kind, bad.file, good.kind) == ("skipped", "a.py", "import") and reason.lower() in bad.detail.lower()


def test_what_is_not_the_repositorys_code(scan, repository):
    os.mkfifo(repository / "pipe.py")
    for link, target in {"loop": ".", "self.py": "self.py", "gone.py": "nothing"}.items():
        (repository / link).symlink_to(target)
    others = [".git/a.py", "env/a/b.py", "env/pyvenv.cfg", "conda/conda-meta/x", "lib/site-packages/a.py"]
    result = scan(dict.fromkeys([*others, "folder.py/a.py"], "import cupy"))
    skipped = ["conda", "env", "gone.py", "lib/site-packages", "loop", "pipe.py", "self.py"]
    assert [each.file for each in result.findings if each.kind == "skipped"] == skipped
    assert [each.file for each in result.findings if each.kind == "import"] == ["folder.py/a.py"]


def test_what_cannot_be_read_is_named(scan, monkeypatch):
    def refusing(function):  # chmod does not stop root
        def call(path, *args, **kwargs):
            if "secret" in str(path) and args != ("wb",):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            return function(path, *args, **kwargs)

        return call

    monkeypatch.setattr("os.scandir", refusing(os.scandir))
    monkeypatch.setattr("builtins.open", refusing(open))
    findings = scan({"secret.py": "", "secret/a.py": ""}).findings
    assert [(each.file, each.detail) for each in findings] == [
        (name, "cannot be read: Permission denied") for name in ("secret", "secret.py")
    ]


def test_notebooks(scan):
    cells = ["# import cupy", "%%bash\nimport cupy", "!pip install \\\n x\nfiles = !ls\nimport cupy", "def", "x.to?"]
    cells = [{"cell_type": "code", "source": each.splitlines(keepends=True)} for each in cells]
    notebook = {"cells": [{"cell_type": "markdown", "source": "import cupy"}, *cells]}
    result = scan({"a.ipynb": json.dumps(notebook), "b.ipynb": "[]", "c.ipynb": "version https://git-lfs"})
    assert [(each.kind, each.file, each.cell, each.line) for each in result.findings] == [
        ("import", "a.ipynb", 4, 4),
        ("skipped", "a.ipynb", 5, 1),
        ("skipped", "b.ipynb", None, None),
        ("skipped", "c.ipynb", None, None),
    ]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_workers_find_the_same(scan, monkeypatch):
    alone = scan({f"{number}.py": "import cupy" for number in range(4)})
    monkeypatch.setattr(scanning, "_FILES_PER_WORKER", 1)
    assert scan({}) == alone and len(alone.findings) == 4

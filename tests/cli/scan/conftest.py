import textwrap

import pytest

from autopatch.cli.scan import scanning


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "repo").mkdir()
    return tmp_path / "repo"


@pytest.fixture
def scan(repository):
    """Writes files into the repository and scans it. A string is the text of train.py."""

    def scan(files):
        for name, content in ({"train.py": files} if isinstance(files, str) else files).items():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            (repository / name).write_bytes(textwrap.dedent(content).encode() if isinstance(content, str) else content)
        return scanning.scan(str(repository))

    return scan

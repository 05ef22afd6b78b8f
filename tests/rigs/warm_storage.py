"""The marker `warm`: a test's programs run in forks of an interpreter that has imported botocore.

That takes a quarter of the time of a new interpreter. The marker's arguments name further libraries to import first.
It is not for tests of a process's start or end, of the first import of the client, or of a parent's care for its child.
"""

import pytest

from tests.rigs.runner import Runner

_CLIENT = ("botocore.session", "encodings.idna", "platformdirs")


class _WarmRunner(Runner):
    def __init__(self, folder, libraries):
        super().__init__(folder)
        self._preload = (*_CLIENT, *libraries)

    def __call__(self, program, *args, warm=True, **options):
        if warm and not isinstance(program, list) and "python" not in options:
            return super().__call__(program, *args, warm=True, preload=self._preload, **options)
        return super().__call__(program, *args, warm=False, **options)


@pytest.fixture
def run(tmp_path, request):
    marker = request.node.get_closest_marker("warm")
    return _WarmRunner(tmp_path / "run", marker.args) if marker else Runner(tmp_path / "run")

"""A torch whose zip writer cannot run beside the program."""

import pytest
import torch

from tests.rigs.versions import needs

pytestmark = [needs("torch<2.3"), pytest.mark.warm("torch")]

SAVES = """
    import io, torch

    torch.save(1, io.BytesIO())
    print("quiet so far", flush=True)
    for name in "a.pt", "b.pt":
        torch.save(torch.ones(2_000_000), name)
"""
LOSS = "async-save does nothing: torch.save returns only when the file is written (needs torch>=2.3, found 2."


def test_it_says_once_that_saves_stay_in_the_foreground(run):
    done = run(SAVES, features="async-save")
    assert done.stderr.count("autopatch:") == done.stderr.count(LOSS) == 1
    assert sorted(path.name for path in run.cwd.iterdir()) == ["a.pt", "b.pt"]


def test_strict_mode_ends_the_program_after_the_first_save(run):
    done = run(SAVES, features="async-save", env={"AUTOPATCH_STRICT": 1}, check=False)
    assert (done.returncode, done.stdout) == (1, "quiet so far\n") and LOSS in done.stderr
    assert [torch.load(path).sum() for path in run.cwd.iterdir()] == [2_000_000]

"""Links, modes and errors are those of torch's own save."""

import os
import tempfile

import pytest
import torch
from held import LARGE, hold_writes, save


def check_links_and_modes():
    os.mkdir("real")
    save("real/a.pt", 0)
    os.chmod("real/a.pt", 0o640)
    os.symlink("real/a.pt", "latest.pt")
    mapped = torch.load("latest.pt", mmap=True)
    save("latest.pt", 1)
    assert torch.load("real/a.pt")[0] == 1 and os.path.islink("latest.pt") and mapped[-1] == 0
    assert os.stat("real/a.pt").st_mode & 0o777 == 0o640
    os.link("real/a.pt", "hard.pt")
    save("real/a.pt", 2)
    assert torch.load("hard.pt")[0] == 2


def check_a_device_file():
    save(os.devnull)
    assert not os.path.isfile(os.devnull)


def check_a_file_that_the_program_has_open():
    hold_writes()
    with tempfile.NamedTemporaryFile() as file:
        for value in (3, 4):
            save(file.name, value)
            file.seek(0)
            assert torch.load(file.file)[0] == value


def check_a_change_of_directory():
    os.mkdir("real")
    hold_writes()
    save("relative.pt")
    os.chdir("real")
    assert os.path.exists("../relative.pt")


def check_errors():
    save("a.pt", 2)
    hold_writes()
    with pytest.raises(RuntimeError, match="Parent directory missing does not exist"):
        save("missing/a.pt")
    with pytest.raises(Exception, match="local object"):
        torch.save([torch.ones(LARGE), lambda: 0], "a.pt")
    assert os.listdir() == ["a.pt"] and torch.load("a.pt")[0] == 2

"""What a bucket cannot do. It holds one object, `file`."""

import errno
import fcntl
import io
import os
import shutil
import sys

from failing import fails

root = os.environ["ROOT"]


def check_links():
    fails(errno.ENOTSUP, os.link, f"{root}/file", f"{root}/link")
    fails(errno.ENOTSUP, os.link, f"{root}/file", "link")
    fails(errno.ENOTSUP, os.symlink, __file__, f"{root}/link")


def check_pipes_and_walks_by_descriptor():
    for function in (os.fwalk, os.mkfifo):
        fails(errno.ENOTSUP, function, root)


def check_extended_attributes():
    fails(errno.ENOTSUP, os.setxattr, f"{root}/file", "user.a", b"")


def check_the_raw_file_class():
    fails(errno.ENOENT, io.FileIO, f"{root}/file")


def use_an_absent_bucket():
    fails(errno.ENOENT, os.listdir, f"{root}-absent")
    assert not os.path.exists(f"{root}-absent/file")
    fails(errno.ENOENT, os.mkdir, f"{root}-absent")


def check_a_folder_as_dir_fd():
    try:
        os.stat("file", dir_fd=os.open(root, os.O_RDONLY))
        sys.exit("a remote folder worked as dir_fd")
    except NotADirectoryError:
        pass


def check_removing_a_bucket():
    fails(errno.EBUSY, os.rmdir, root)
    fails(errno.EBUSY, shutil.rmtree, "s3://")


def check_moving_a_bucket():
    for move in (os.rename, shutil.move):
        fails(errno.EBUSY, move, root, "local")


def lock():
    with open(f"{root}/file", "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)

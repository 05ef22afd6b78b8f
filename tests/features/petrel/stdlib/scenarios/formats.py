"""Archives, compression, tables and logs. Archives hold times, so they are removed once they have been read."""

import bz2
import csv
import fileinput
import gzip
import linecache
import logging.handlers
import lzma
import os
import shutil
import tarfile
import zipfile
from pathlib import Path


def compression(at, see):
    for module in (gzip, bz2, lzma):
        for mode in ("wt", "at"):
            with module.open(at("file"), mode) as file:
                file.write(f"{mode}\n" * 3)
        with module.open(Path(at("file"))) as file:
            see(file.seek, 3)
            see(file.read)
        see(module.open, at("file"), "x")
        os.remove(at("file"))
        see(module.open, at("file"))


def zip_files(at, see):
    at.fill("tree/a", "tree/sub/b")
    with zipfile.ZipFile(at("zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(at("tree/a"), "a")
        archive.write(at("tree/sub"), "sub")
    with zipfile.ZipFile(at("zip"), "a") as archive:
        archive.writestr("sub/added", "text")
    with zipfile.ZipFile(at("zip")) as archive:
        see(archive.namelist)
        see(archive.testzip)
        see(archive.extract, "a", at("one"))
        archive.extractall(at("all"))
    see(zipfile.is_zipfile, at("tree/a"))
    os.remove(at("zip"))


def tar_files(at, see):
    at.fill("tree/a", "tree/sub/b", "tree/empty/")
    os.utime(at("tree/a"), (1, 1000))
    for number, mode in enumerate(("w:gz", "w|bz2", "w", "a")):
        with tarfile.open(at("tar"), mode) as archive:
            archive.add(at("tree"), f"tree{number}")
        with tarfile.open(at("tar")) as archive:
            see(archive.getnames)
            archive.extractall(at("out"), filter="data")
    see(os.path.getmtime, at("out/tree0/a"))
    os.remove(at("tar"))


def whole_archives(at, see):
    at.fill("tree/a", "tree/sub/b", "tree/empty/")
    for kind, options in (("zip", {}), ("gztar", {"filter": "data"})):
        name = see(shutil.make_archive, at(f"made/{kind}"), kind, at("tree"))
        see(shutil.unpack_archive, name, at(kind), **options)
        os.remove(name)
        name = see(shutil.make_archive, at(f"made/{kind}"), kind, root_dir=at(), base_dir="tree/sub")
        see(shutil.unpack_archive, name, at(f"part-{kind}"), **options)
        os.remove(name)


def tables_and_lines(at, see):
    with open(at("table.csv"), "w", newline="") as file:
        csv.writer(file).writerows([["a", "b,c"], ["line\nbreak", 2]])
    with open(at("table.csv"), newline="") as file:
        see(list, csv.reader(file))
    see(linecache.getline, at("table.csv"), 1)
    with fileinput.input(at("table.csv"), inplace=True) as lines:
        for line in lines:
            print(line.upper(), end="")


def logs(at, see):
    handlers = [
        logging.FileHandler(at("plain.log")),
        logging.FileHandler(at("late.log"), "w", delay=True),
        logging.handlers.RotatingFileHandler(at("rotating.log"), maxBytes=20, backupCount=2),
        logging.handlers.WatchedFileHandler(at("watched.log")),
        timed := logging.handlers.TimedRotatingFileHandler(at("timed.log"), "D", backupCount=1),
    ]
    timed.namer = lambda name: at("timed.old")
    for number in range(9):
        for handler in handlers:
            handler.handle(logging.makeLogRecord({"msg": f"line {number}"}))
        if number == 4:
            timed.doRollover()
            os.rename(at("watched.log"), at("watched.old"))
    for handler in handlers:
        handler.close()
    see(sorted, os.listdir(at()))

import gc
import multiprocessing
import os
import shutil
import signal
import sqlite3
import sys
from pathlib import Path

ROOT = os.environ["ROOT"]
DB = f"{ROOT}/run/a.db"
KEPT = []


def connect(journal="delete"):
    connection = sqlite3.connect(DB, timeout=60)
    connection.execute(f"PRAGMA journal_mode = {journal}")
    connection.execute("CREATE TABLE IF NOT EXISTS t (x)")
    return connection


def add(connection, value):
    with connection:
        connection.execute("INSERT INTO t VALUES (?)", (value,))


def rows(database=DB, **options):
    connection = sqlite3.connect(database, **options)
    found = [value for (value,) in connection.execute("SELECT x FROM t")]
    connection.close()
    return found


def begin_large_transaction(connection):
    """It does not fit in SQLite's cache, so the file holds a part of it."""
    connection.execute("PRAGMA cache_size = 1")
    connection.executemany("INSERT INTO t VALUES (?)", [("x" * 1000,)] * 200)


def raises(kind, function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except kind as error:
        return str(error)
    raise AssertionError(f"no {kind.__name__}")


def check_the_process_sees_its_own_file():
    first, second = connect("wal"), sqlite3.connect(database=Path(DB))
    add(first, 1)
    add(second, 2)
    assert os.path.getsize(DB) > 0
    assert os.listdir(f"{ROOT}/run") == ["a.db"]
    assert rows(f"file:{DB}?mode=ro", uri=True) == [1, 2]
    shutil.copy(DB, "copy.db")
    assert rows("copy.db") == [1, 2]
    first.close()
    os.rename(DB, f"{ROOT}/b.db")
    add(second, 3)
    second.close()
    assert not os.path.exists(DB)
    assert rows(Path(f"{ROOT}/b.db").absolute().as_uri() + "?mode=ro", uri=True) == [1, 2, 3]


def check_a_deleted_database_starts_afresh():
    add(leaked := connect(), 1)
    os.remove(DB)
    add(connection := connect(), 2)
    connection.close()
    leaked.close()
    assert rows() == [2]


def check_missing_databases():
    for mode in ("ro", "rw"):
        assert "unable to open" in raises(sqlite3.OperationalError, rows, f"file:{DB}?mode={mode}", uri=True)
    raises(TypeError, sqlite3.connect, DB, no_such_option=1)
    sqlite3.connect(f"file:{DB}?mode=memory", uri=True).close()
    assert not os.path.exists(DB)


def check_factory_and_backup():
    class Store(sqlite3.Connection):
        def close(self):
            self.commit()
            super().close()

    memory, store = sqlite3.connect(":memory:"), sqlite3.connect(DB, factory=Store)
    memory.execute("CREATE TABLE t (x)")
    memory.backup(store)
    assert isinstance(store, Store)
    store.execute("INSERT INTO t VALUES (1)")
    store.close()
    assert rows(f"file:{DB}?immutable=1", uri=True) == [1]


def check_closing_with_a_transaction_and_a_cursor_open():
    connection = connect()
    for value in range(3):
        add(connection, value)
    cursor = connection.execute("SELECT x FROM t")
    cursor.fetchone()
    begin_large_transaction(connection)
    connection.close()
    assert rows() == [0, 1, 2]


class Writer:
    def __init__(self, connection):
        self.connection = connection

    def __del__(self):
        self.connection.rollback()
        add(self.connection, "late")
        self.connection.close()


def write(ending, journal):
    add(connection := connect(journal), "committed")
    begin_large_transaction(connection)
    if ending == "close":
        connection.close()
    elif ending == "drop":
        del connection
        gc.collect()
    elif ending == "exit":
        KEPT.append(connection)
        return
    os.kill(os.getpid(), signal.SIGKILL)


def write_in_child(ending, journal):
    child = multiprocessing.get_context("fork").Process(target=write, args=(ending, journal))
    child.start()
    child.join()


def write_in_finalizer(module):
    """What `os` holds is freed after the interpreter has emptied our modules."""
    sys.modules[module].writer = Writer(connect())


def _add_many(worker):
    KEPT.append(connection := sqlite3.connect(DB, timeout=60))
    for number in range(5):
        add(connection, worker * 5 + number)


def write_in_workers(journal):
    connect(journal).close()
    with multiprocessing.get_context("fork").Pool(3) as pool:
        pool.map(_add_many, range(4))


def _read_and_count_copies(barrier):
    connection = sqlite3.connect(DB)
    assert connection.execute("SELECT x FROM t").fetchall() == [("committed",)]
    barrier.wait()
    assert len(list(Path(os.environ["AUTOPATCH_CACHE_DIR"]).glob("*/spool/*"))) == 1
    barrier.wait()


def read_in_workers():
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(3, timeout=60)
    workers = [context.Process(target=_read_and_count_copies, args=(barrier,)) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]


def add_and_close():
    add(connection := connect(), "ours")
    try:
        connection.close()
    except OSError as error:
        sys.exit(f"{error.errno} {error.strerror}")


def add_and_exit():
    KEPT.append(connect())
    add(KEPT[0], "ours")

"""`workers.py LIBRARY METHOD` marks once in each task of a multiprocessing pool."""

import ctypes
import multiprocessing
import sqlite3
import sys

roctx = ctypes.CDLL(sys.argv[1])


def work(task):
    """Run in a worker, which ends with `_exit` or a signal."""
    roctx.roctxMarkA(f"task {task}".encode())


if __name__ == "__main__":
    own_database = sqlite3.connect("own.db")
    own_database.execute("CREATE TABLE notes (text)")
    roctx.roctxRangePushA(b"pool")
    with multiprocessing.get_context(sys.argv[2]).Pool(2) as pool:
        pool.map(work, range(6), chunksize=1)
    roctx.roctxRangePop()

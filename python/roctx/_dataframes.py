"""A trace's public views as pandas DataFrames."""

from __future__ import annotations

import os
import shutil
import sqlite3
import subprocess
import sysconfig
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame

# These repeat the others in rocm-trace-lite's layout.
_COMPATIBILITY_VIEWS = ("rocpd_", "top", "busy")
_ROWS_AT_ONCE = 100_000


class Trace(Mapping[str, "DataFrame"]):
    """A DataFrame for each view: `trace.kernels`, or `trace["kernels"]`."""

    def __init__(self, frames: dict[str, DataFrame]) -> None:
        self.__dict__.update(frames)

    def __getitem__(self, view: str) -> DataFrame:
        return self.__dict__[view]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__dict__)

    def __len__(self) -> int:
        return len(self.__dict__)

    def __repr__(self) -> str:
        return f"<roctx trace: {', '.join(f'{len(rows):,} {view}' for view, rows in self.items())}>"

    if TYPE_CHECKING:

        def __getattr__(self, view: str) -> DataFrame: ...


def load(files: tuple[str | os.PathLike[str], ...], flags: dict[str, str | None]) -> Trace:
    try:
        import pandas
    except ImportError:
        raise ImportError("roctx.load needs pandas: pip install pandas") from None
    if not files:
        raise TypeError("roctx.load needs at least one file")
    with tempfile.TemporaryDirectory(prefix="rtl-") as folder:
        merged = os.path.join(folder, "merged.db")
        paths = [os.path.expanduser(file) for file in files]
        options = [f"--{name}={value}" for name, value in flags.items() if value is not None]
        _run_rtl(["merge", "--output", merged, *options, "--", *paths])
        with closing(sqlite3.connect(merged)) as database:
            views = [
                name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'view'")
            ]
            wanted = [view for view in views if not view.startswith(_COMPATIBILITY_VIEWS)]
            frames = {view: _read(pandas, database, view) for view in wanted}
    _add_durations(frames)
    _add_paths(pandas, frames)
    return Trace(frames)


def _run_rtl(arguments: list[str]) -> None:
    """Run the `rtl` that pip put beside this Python, which a notebook's PATH may lack."""
    rtl = shutil.which("rtl", path=sysconfig.get_path("scripts")) or shutil.which("rtl")
    if rtl is None:
        raise FileNotFoundError("roctx.load needs the rtl command, which is not on PATH")
    done = subprocess.run([rtl, *arguments], capture_output=True, text=True, errors="replace", check=False)
    messages = [line.removeprefix("rtl: ") for line in done.stderr.splitlines()]
    if done.returncode != 0:
        raise ValueError("; ".join(messages) or f"rtl ended with status {done.returncode}")
    # The last line names the temporary file.
    for message in messages[:-1]:
        warnings.warn(message, stacklevel=4)


def _read(pandas: Any, database: sqlite3.Connection, view: str) -> DataFrame:
    """Keep integers exact: `read_sql` turns a column with a NULL into floats, which round nanoseconds."""
    declared = {name: kind for _, name, kind, *_ in database.execute(f'PRAGMA table_info("{view}")')}
    types = [
        {"TEXT": "string", "NUMERIC": "Float64", "INTEGER": "Int64"}.get(kind) for kind in declared.values()
    ]

    def frame(columns: Any) -> DataFrame:
        typed = (pandas.array(list(values), dtype=kind) for values, kind in zip(columns, types))
        return pandas.DataFrame(dict(zip(declared, typed)))

    rows = database.execute(f'SELECT * FROM "{view}"')
    parts = [frame(zip(*part)) for part in iter(lambda: rows.fetchmany(_ROWS_AT_ONCE), [])]
    return pandas.concat(parts, ignore_index=True) if parts else frame([()] * len(types))


def _add_durations(frames: dict[str, DataFrame]) -> None:
    for frame in frames.values():
        if "start_ns" in frame and "end_ns" in frame:
            frame["duration_ns"] = frame["end_ns"] - frame["start_ns"]


def _add_paths(pandas: Any, frames: dict[str, DataFrame]) -> None:
    """Give each range its `path`, and each event the name and path of the range that it ran in."""
    for ranges in (frames["ranges"], frames["captured_ranges"]):
        ranges["path"] = pandas.array(_paths(ranges), dtype="string")

    def look_up(ids: Any, view: str, column: str) -> Any:
        return ids.map(frames[view].set_index("id")[column]).astype("string")

    for frame in frames.values():
        if "range_id" not in frame:
            continue
        name, path = (look_up(frame["range_id"], "ranges", column) for column in ("name", "path"))
        if "captured_range_id" in frame:
            ids = frame["captured_range_id"]
            name = look_up(ids, "captured_ranges", "name").fillna(name)
            inner = look_up(ids, "captured_ranges", "path")
            path = (path + "/" + inner).fillna(path).fillna(inner)
        frame["range"], frame["path"] = name, path


def _paths(ranges: DataFrame) -> list[str]:
    rows = list(zip(*(ranges[column].tolist() for column in ("id", "parent_id", "name"))))
    paths: dict[int, str] = {}
    # A parent's id is lower than its children's.
    for id, parent, name in sorted(rows):
        paths[id] = f"{paths[parent]}/{name}" if parent in paths else name
    return [paths[id] for id, _, _ in rows]

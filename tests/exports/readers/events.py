"""events.py FORMAT PATH: prints an export's events as JSON, each as [kind, name, start, end]."""

import csv
import json
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path

Events = Iterator[tuple[str, str, int, int]]


def read_pftrace(path: Path) -> Events:
    """Decode with Perfetto's own message definitions."""
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

    kinds = {"range": "marker", "mark": "marker", "kernel": "kernel", "copy": "copy"}
    names, categories, begun = {}, {}, {}
    for packet in Trace.FromString(path.read_bytes()).packet:
        names.update((entry.iid, entry.name) for entry in packet.interned_data.event_names)
        categories.update((entry.iid, entry.name) for entry in packet.interned_data.event_categories)
        event = packet.track_event
        if event.type in {TrackEvent.TYPE_SLICE_BEGIN, TrackEvent.TYPE_INSTANT}:
            begun[event.track_uuid] = (
                categories[event.category_iids[0]],
                names[event.name_iid],
                packet.timestamp,
            )
        if event.type in {TrackEvent.TYPE_SLICE_END, TrackEvent.TYPE_INSTANT}:
            category, name, start = begun.pop(event.track_uuid)
            if category not in {"launch", "gpu_range"}:
                yield kinds.get(category, "call"), name, start, packet.timestamp


def read_csv(folder: Path) -> Events:
    """Read the files as a script written for rocprofv3 would."""
    kinds = {"kernel_trace": "kernel", "marker_api_trace": "marker", "memory_copy_trace": "copy"}
    csv.field_size_limit(1 << 20)
    for path in folder.glob("*_trace.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file, strict=True):
                name = next(row[key] for key in ("Kernel_Name", "Function", "Direction") if key in row)
                yield (
                    kinds.get(path.stem, "call"),
                    name,
                    int(row["Start_Timestamp"]),
                    int(row["End_Timestamp"]),
                )


def read_rocprofv3(path: Path) -> Events:
    """Follow the records' indexes into the tables of names."""
    (tool,) = json.loads(path.read_bytes())["rocprofiler-sdk-tool"]
    kernels = {symbol["kernel_id"]: symbol["truncated_kernel_name"] for symbol in tool["kernel_symbols"]}
    markers = {entry["key"]: entry["value"] for entry in tool["strings"]["marker_api"]}
    for group, records in tool["buffer_records"].items():
        for record in records:
            if group == "kernel_dispatch":
                kind, name = "kernel", kernels[record["dispatch_info"]["kernel_id"]]
            elif group == "marker_api":
                kind, name = "marker", markers[record["correlation_id"]["internal"]]
            else:
                kind = "copy" if group == "memory_copy" else "call"
                name = tool["strings"]["buffer_records"][record["kind"]]["operations"][record["operation"]]
            yield kind, name, record["start_timestamp"], record["end_timestamp"]


def read_rpd(path: Path) -> Events:
    """Read RPD's views."""
    return sqlite3.connect(path).execute("""
        SELECT 'kernel', kernelName, start, end FROM kernel
        UNION ALL SELECT 'copy', description, op.start, op.end FROM copyop JOIN op USING (id)
        UNION ALL SELECT 'marker', args, start, end FROM api WHERE apiName = 'UserMarker'
        UNION ALL SELECT 'call', apiName, start, end FROM api
                  WHERE apiName NOT IN ('UserMarker', 'KernelLaunch', 'CopyLaunch')""")


def read_rocpd(path: Path) -> Events:
    """Read rocpd's views, in which a marker's text is in `extdata`."""
    return sqlite3.connect(path).execute("""
        SELECT 'kernel', name, start, end FROM kernels
        UNION ALL SELECT 'copy', name, start, end FROM memory_copies
        UNION ALL SELECT 'call', name, start, end FROM regions WHERE category NOT LIKE 'MARKER%'
        UNION ALL SELECT 'marker', json_extract(extdata, '$.message'), start, end FROM regions
                  WHERE category LIKE 'MARKER%'
        UNION ALL SELECT 'marker', json_extract(extdata, '$.message'), timestamp, timestamp FROM samples""")


def read_parquet(folder: Path) -> Events:
    """Read with DuckDB."""
    import duckdb

    for view in ("kernels", "ranges", "marks", "calls", "copies", "processes"):
        duckdb.read_parquet(f"{folder}/{view}/*/*.parquet", hive_partitioning=True).create_view(view)
    query = """
        SELECT 'kernel', name, start_ns, end_ns FROM kernels WHERE end_ns IS NOT NULL
        UNION ALL SELECT 'copy', kind, start_ns, end_ns FROM copies WHERE end_ns IS NOT NULL
        UNION ALL SELECT 'marker', name, time_ns, time_ns FROM marks
        UNION ALL SELECT 'marker', name, r.start_ns, coalesce(r.end_ns, p.end_ns)
                  FROM ranges r JOIN processes p USING (process)
        UNION ALL SELECT 'call', name, c.start_ns, coalesce(c.end_ns, p.end_ns)
                  FROM calls c JOIN processes p USING (process)"""
    return iter(duckdb.sql(query).fetchall())


if __name__ == "__main__":
    json.dump(list(globals()[f"read_{sys.argv[1]}"](Path(sys.argv[2]))), sys.stdout)

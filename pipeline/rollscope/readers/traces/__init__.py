"""Readers of profiler traces."""

from typing import Any

from rollscope.readers.traces import ascend_db, ascend_json, kineto, nsys_jsonl, nsys_sqlite

# An Ascend capture folder may hold both forms of one recording, and goes to the first of these that finds it.
READERS: dict[str, Any] = {
    "ascend-db": ascend_db,
    "ascend-json": ascend_json,
    "torch": kineto,
    "nsys-sqlite": nsys_sqlite,
    "nsys-jsonl": nsys_jsonl,
}

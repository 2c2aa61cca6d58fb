"""What a new store begins with, and where none may be made."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.parquet as pq

from rollscope.errors import StoreError
from rollscope.options import StoreRoot
from rollscope.schema.arrow import arrow_schema
from rollscope.store.manifest import DATA, EMPTY_FILE, MANIFEST, OPEN_SQL, WRITERS, Manifest
from rollscope.store.runs import update_configs


def new_manifest() -> Manifest:
    manifest = Manifest()
    update_configs(manifest, ())
    return manifest


def empty_parquet() -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(arrow_schema("steps").empty_table(), sink)
    return bytes(sink.getvalue())


def refuse_other_files(root: StoreRoot, names: Iterable[str]) -> None:
    """`names` are of all that is at a root without a manifest."""
    shown = {name for name in names if not name.startswith(".")}
    if shown - {WRITERS, DATA, EMPTY_FILE, OPEN_SQL, "lost+found"} or (DATA in shown and WRITERS not in shown):
        raise StoreError(f"{root} holds other files, and is not a store. Give --store a new or empty folder.")


def without_manifest(root: StoreRoot) -> StoreError:
    return StoreError(f"{root} has data files but no {MANIFEST}. Restore it from a backup, or use a new store.")

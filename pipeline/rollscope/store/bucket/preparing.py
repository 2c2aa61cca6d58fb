"""What comes before the first write to a bucket: a test of its server, and the store's fixed files."""

import os
from contextlib import suppress
from functools import cache

from rollscope.buckets import BucketUrl
from rollscope.errors import StoreError
from rollscope.store.bucket.objects import BucketStorage
from rollscope.store.fixed_files import empty_parquet, new_manifest, refuse_other_files, without_manifest
from rollscope.store.manifest import DATA, EMPTY_FILE, MANIFEST, OPEN_SQL, WRITERS, read_manifest
from rollscope.store.sql_library import open_script


@cache
def require_conditional_puts(root: BucketUrl) -> None:
    """Some servers accept a condition and ignore it. Two writers would then overwrite each other's commits."""
    storage, name = BucketStorage(root), f"{WRITERS}/{os.urandom(6).hex()}.probe"
    # What the object holds is the evidence, since the answer to a put that the client has repeated can mislead.
    storage.put_if(name, b"created", "create")
    storage.put_if(name, b"created again", "create")
    first, version = storage.read_with_version(name)
    storage.put_if(name, b"updated", version)
    storage.put_if(name, b"updated from an old version", version)
    second = storage.read(name)
    storage.delete([name])
    if (first, second) != (b"created", b"updated"):
        condition = "If-Match" if first == b"created" else "If-None-Match"
        raise StoreError(
            f"The server of {root} does not honour {condition} on a put, so writers could undo each other's commits. "
            "Upgrade the server, or write to a local store and copy that into the bucket, where it can be queried."
        )


def create_missing_files(storage: BucketStorage, *, create: bool) -> None:
    names = storage.top_names()
    if names >= {MANIFEST, EMPTY_FILE, OPEN_SQL}:
        return
    is_new = create and storage.version(MANIFEST) is None  # Another writer may have made it since the listing.
    if is_new:
        refuse_other_files(storage.root, names)
        if DATA in names:
            raise without_manifest(storage.root)
    else:
        read_manifest(storage.root)
    require_conditional_puts(storage.root)
    storage.put(EMPTY_FILE, empty_parquet())
    if is_new:
        storage.put_if(MANIFEST, new_manifest().to_json().encode(), "create")
    update_script(storage, read_manifest(storage.root).store_id)


def update_script(storage: BucketStorage, store_id: str) -> None:
    script = open_script(store_id).encode()
    with suppress(FileNotFoundError):
        if storage.read(OPEN_SQL) == script:
            return
    storage.put(OPEN_SQL, script)

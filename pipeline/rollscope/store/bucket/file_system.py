"""One snapshot of a store as an fsspec file system, through which DuckDB and pyarrow read it with no extension."""

import re
from datetime import UTC, datetime
from typing import Any

from fsspec import AbstractFileSystem

from rollscope.buckets import BucketUrl
from rollscope.errors import StoreError, UsageError
from rollscope.store.bucket.objects import BucketStorage
from rollscope.store.bucket.ranged_file import RangedFile
from rollscope.store.manifest import EMPTY_FILE, Manifest

_NEVER_MODIFIED = datetime(2000, 1, 1, tzinfo=UTC)


class SnapshotFiles(AbstractFileSystem):  # type: ignore[misc]
    """It has only the files that the manifest lists. Their sizes are there too, so only reads make requests."""

    cachable = False

    def __init__(self, root: BucketUrl, manifest: Manifest) -> None:
        super().__init__()
        self.protocol = root.scheme
        self._storage = BucketStorage(root)
        self._folder = f"{root}/"
        self._sizes = {file.path: file.bytes for file in manifest.files}

    def glob(self, path: str, **_: Any) -> list[str]:
        """DuckDB takes each path for a pattern, so sql/store/stored.sql has escaped it."""
        return [re.sub(r"\[([\[*?])\]", r"\1", path)]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "type": "file", "size": self._size(path)}

    def modified(self, path: str) -> datetime:
        return _NEVER_MODIFIED

    def open(self, path: str, mode: str = "rb", **_: Any) -> RangedFile:
        if mode != "rb":
            raise UsageError(f"A query cannot write to {path}. Write a local file, and upload that.")
        return self._storage.for_arrow(path.removeprefix(self._folder), self._size(path))

    def _size(self, path: str) -> int:
        name = path.removeprefix(self._folder)
        if name == EMPTY_FILE and name not in self._sizes:
            try:
                self._sizes[name] = self._storage.size(name)
            except FileNotFoundError:
                raise StoreError(f"{path} is missing. `rollscope store compact` restores it.") from None
        if name not in self._sizes:
            raise UsageError(f"{path} is not a file of the store, and a query reads no other from a bucket.")
        return self._sizes[name]

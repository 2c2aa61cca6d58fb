"""The requests that a store makes of its bucket."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from obstore.exceptions import AlreadyExistsError, PreconditionError

from rollscope.buckets import BucketUrl, reaching
from rollscope.errors import StoreError
from rollscope.options import MB
from rollscope.store.bucket.ranged_file import RangedFile
from rollscope.store.storage import MissingObjectError

if TYPE_CHECKING:
    from obstore import UpdateVersion

_STREAMED_AT_ONCE = 8 * MB
_IF_MISSING = "If the store was vacuumed during the query, run it again. Otherwise run `rollscope store verify`."


@dataclass(frozen=True)
class Listed:
    name: str
    bytes: int
    # In seconds, by the server's clock.
    written_at: float


class BucketStorage:
    """A `Storage` that can also write. A put that raises BucketError may have been carried out all the same."""

    def __init__(self, root: BucketUrl) -> None:
        self.root = root
        self._client = root.client()

    def version(self, name: str) -> str | None:
        try:
            with reaching(self.root / name):
                return (self._client.head(self._key(name))["e_tag"] or "").strip('"')
        except FileNotFoundError:
            return None

    def size(self, name: str) -> int:
        with reaching(self.root / name):
            return self._client.head(self._key(name))["size"]

    def written_at(self, name: str) -> float:
        with reaching(self.root / name):
            return self._client.head(self._key(name))["last_modified"].timestamp()

    def read(self, name: str) -> bytes:
        return self.read_with_version(name)[0]

    def read_with_version(self, name: str) -> "tuple[bytes, UpdateVersion]":
        with reaching(self.root / name):
            response = self._client.get(self._key(name))
            version: UpdateVersion = {"e_tag": response.meta["e_tag"] or ""}
            if generation := response.meta["version"]:  # Google's conditions go by this.
                version["version"] = generation
            return bytes(response.bytes()), version

    def stream(self, name: str, size: int) -> io.BufferedReader:
        return io.BufferedReader(self.for_arrow(name, size), max(1, min(size, _STREAMED_AT_ONCE)))

    def for_arrow(self, name: str, size: int) -> RangedFile:
        def fetch(start: int, end: int) -> bytes:
            try:
                with reaching(self.root / name):
                    content = bytes(self._client.get_range(self._key(name), start=start, end=end))
            except FileNotFoundError:
                raise MissingObjectError(f"{self.root / name} is missing. {_IF_MISSING}") from None
            if len(content) < end - start:
                raise StoreError(f"{self.root / name} is cut short. Run `rollscope store verify`.")
            return content

        return RangedFile(size, fetch)

    def put(self, name: str, content: bytes | Path) -> None:
        with reaching(self.root / name):
            self._client.put(self._key(name), content, max_concurrency=4)

    def put_if(self, name: str, content: bytes, condition: "Literal['create'] | UpdateVersion") -> bool:
        """False if the condition does not hold. That may be for this very put, which the client has sent twice."""
        with reaching(self.root / name):
            try:
                self._client.put(self._key(name), content, mode=condition)
            except (AlreadyExistsError, PreconditionError):
                return False
        return True

    def delete(self, names: Sequence[str]) -> None:
        if names:
            with reaching(self.root):
                self._client.delete([self._key(name) for name in names])

    def top_names(self) -> set[str]:
        """Those of the files and folders at the root."""
        with reaching(self.root):
            found = self._client.list_with_delimiter(self.root.key)
        keys = [*found["common_prefixes"], *(each["path"] for each in found["objects"])]
        return {key.rpartition("/")[2] for key in keys if key != self.root.key}

    def listed(self, folder: str, beginning: str = "") -> list[Listed]:
        """The files in a folder whose names have this beginning."""
        start = self._key(f"{folder}/{beginning}")
        with reaching(self.root):
            pages = self._client.list(self._key(folder), offset=start if beginning else None, chunk_size=1000)
            found = (each for page in pages for each in page if each["path"] != self._key(folder))
            return [
                Listed(each["path"].removeprefix(self._key("")), each["size"], each["last_modified"].timestamp())
                for each in takewhile(lambda each: each["path"].startswith(start), found)
            ]

    def _key(self, name: str) -> str:
        return (self.root / name).key

"""Requests pieces of objects, several at once, and keeps them so that none is requested twice."""

import shutil
import tempfile
import threading
import weakref
from collections import OrderedDict
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from rollscope.buckets import UnavailableError, bucket_url, reaching
from rollscope.errors import ObjectError
from rollscope.options import MB
from rollscope.sources.listing import Listed, Listing
from rollscope.sources.pieces import MOST_AHEAD, Piece

_MOST_IN_MEMORY = 48 * MB
_MOST_ON_DISK = 1024 * MB


class Downloads:
    """The latest pieces stay in memory. Those that planning has read also wait in a folder, for the workers."""

    def __init__(self, listing: Listing, folder: str | None = None) -> None:
        self._listing = listing
        # Only the process that plans makes the folder and writes to it. It goes with this object.
        self._room_on_disk = 0 if folder else _MOST_ON_DISK
        self.folder = folder or tempfile.mkdtemp(prefix="rollscope-")
        if not folder:
            weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self._pool = ThreadPoolExecutor(MOST_AHEAD)
        self._lock = threading.Lock()
        self._recent: OrderedDict[Piece, Future[memoryview]] = OrderedDict()
        self._bytes_in_memory = 0

    def get(self, piece: Piece, ahead: Iterable[Piece]) -> memoryview:
        """The piece's bytes. The requests for those `ahead` are only started."""
        with self._lock:
            wanted = self._started(piece)
            for following in ahead:
                self._started(following)
            while self._bytes_in_memory > _MOST_IN_MEMORY:
                oldest, _ = self._recent.popitem(last=False)
                self._bytes_in_memory -= oldest.size
        return wanted.result()

    def end_planning(self) -> None:
        """What is fetched from now on is read where it is fetched."""
        self._room_on_disk = 0

    def _started(self, piece: Piece) -> Future[memoryview]:
        if piece not in self._recent:
            keep = piece.size <= self._room_on_disk
            self._room_on_disk -= piece.size if keep else 0
            copy = Path(self.folder, xxhash.xxh3_128_hexdigest(ascii(piece).encode()))
            self._recent[piece] = self._pool.submit(_get, piece, self._listing.find(piece.path), copy, keep)
            self._bytes_in_memory += piece.size
        self._recent.move_to_end(piece)
        return self._recent[piece]


def _get(piece: Piece, listed: Listed | None, copy: Path, keep: bool) -> memoryview:
    """A copy that is missing or cut short, as on another machine or a full disk, costs only a request."""
    with suppress(OSError):
        if len(kept := copy.read_bytes()) == piece.size:
            return memoryview(kept)
    data = _fetch(piece, listed)
    if keep:
        with suppress(OSError):
            copy.write_bytes(data)
    return data


def _fetch(piece: Piece, listed: Listed | None) -> memoryview:
    """Of the very version that was listed, so that no source gets rows of two."""
    from obstore.exceptions import PreconditionError

    url = bucket_url(piece.path)
    assert url and listed
    options: Any = {"range": (piece.start, piece.end)} | ({"if_match": listed.etag} if listed.etag else {})
    try:
        with suppress(PreconditionError, FileNotFoundError), reaching(url):
            answer = url.client().get(url.key, options=options)
            # Some servers ignore the condition.
            if (answer.meta["size"], _bare(answer.meta["e_tag"])) == (listed.size, _bare(listed.etag)):
                return memoryview(answer.bytes())
    except UnavailableError as error:
        raise ObjectError(str(error)) from None
    raise ObjectError(f"{url}: it was replaced or deleted while it was read. Run the ingest again.")


def _bare(etag: str | None) -> str:
    return (etag or "").strip('"')

"""Buckets as a pyarrow file system, whose paths are whole URLs. It shows each object as it was when it was listed."""

import errno
import io
import os
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any, NoReturn

import msgspec
import pyarrow as pa
import xxhash
from pyarrow.fs import FileInfo, FileSelector, FileSystemHandler, FileType

from rollscope.sources.downloads import Downloads
from rollscope.sources.listing import Listed, Listing
from rollscope.sources.pieces import OF_COLUMNS, Order, Piece, Range, pieces_of, pieces_of_columns

# Beyond these, an object is fetched ahead only as it is read.
_FIRST_PIECES = 5
_MOST_OBJECTS_REMEMBERED = 64


class BucketFiles(FileSystemHandler):  # type: ignore[misc]
    """It serves one ingest. A worker gets the listing with its task, and uses its own credentials."""

    def __init__(self, listing: Listing, downloads: Downloads | None = None) -> None:
        self.listing = listing
        if downloads:
            self.downloads = downloads
        # Across objects.
        self.order = Order()
        self._objects: dict[str, _Object] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_worker, (self._packed_listing, self.downloads.folder)

    @cached_property
    def _packed_listing(self) -> bytes:
        return msgspec.msgpack.encode(self.listing)

    @cached_property
    def downloads(self) -> Downloads:
        return Downloads(self.listing)

    def expect(self, paths: Iterable[str], *, whole: bool) -> None:
        """These objects are about to be opened in this order, and probed or read `whole`."""
        if whole:
            self.downloads.end_planning()
        expected: list[Piece] = []
        for path in paths:
            listed = self.listing.find(path)
            pieces = pieces_of(path, listed.size) if listed else []
            if path.endswith(OF_COLUMNS):
                expected += dict.fromkeys(pieces[:1] + pieces[-1:])
            else:
                expected += pieces[:_FIRST_PIECES] if whole else pieces[:1]
        self.order = Order(expected)

    def stored(self, path: str) -> "_Object":
        found = self._objects.get(path)
        if found is None:
            listed = self.listing.find(path)
            if listed is None or listed.is_folder:
                number = errno.EISDIR if listed else errno.ENOENT
                raise OSError(number, os.strerror(number), path)
            if len(self._objects) >= _MOST_OBJECTS_REMEMBERED:
                self._objects = {}
            found = self._objects[path] = _Object(path, listed.size)
        return found

    def get_type_name(self) -> str:
        return "rollscope-buckets"

    def normalize_path(self, path: str) -> str:
        return path

    def get_file_info(self, paths: Sequence[str]) -> list[FileInfo]:
        return [_info(path, self.listing.find(path)) for path in paths]

    def get_file_info_selector(self, selector: FileSelector) -> list[FileInfo]:
        infos = []
        for name, listed in self.listing.entries(selector.base_dir).items():
            infos.append(_info(f"{selector.base_dir}/{name}", listed))
            if selector.recursive and listed.is_folder:
                infos += self.get_file_info_selector(FileSelector(infos[-1].path, recursive=True))
        return infos

    def open_input_file(self, path: str) -> pa.NativeFile:
        return pa.PythonFile(_ObjectFile(self, self.stored(path)), mode="r")

    def _refuse_to_write(self, *_: Any, **__: Any) -> NoReturn:
        raise OSError(errno.EROFS, "inputs are never modified")

    open_input_stream = open_input_file
    create_dir = delete_dir = delete_dir_contents = delete_root_dir_contents = delete_file = _refuse_to_write
    move = copy_file = open_output_stream = open_append_stream = _refuse_to_write


@lru_cache(maxsize=1)
def _in_worker(packed_listing: bytes, folder: str) -> BucketFiles:
    listing = msgspec.msgpack.decode(packed_listing, type=Listing)
    return BucketFiles(listing, Downloads(listing, folder))


def _info(path: str, listed: Listed | None) -> FileInfo:
    if listed is None or listed.is_folder:
        return FileInfo(path, FileType.Directory if listed else FileType.NotFound)
    return FileInfo(path, FileType.File, size=listed.size, mtime_ns=listed.modified_ns)


class _Object:
    """The pieces of one object."""

    def __init__(self, path: str, size: int) -> None:
        self.path = path
        self.size = size
        self._whole = Order(pieces_of(path, size))
        self._columns = Order()
        self._columns_by_start: list[Piece] = []
        self._digest = xxhash.xxh3_64()
        self._digested = 0

    @property
    def digest(self) -> str | None:
        """Of all its bytes, if they have been read from first to last. That saves fetching them again for it."""
        return self._digest.hexdigest() if self._digested == self.size else None

    def expect_columns(self, row_groups: Sequence[Sequence[Range]]) -> None:
        self._columns = Order(pieces_of_columns(self.path, row_groups))
        self._columns_by_start = sorted(self._columns.pieces)

    def piece_at(self, offset: int) -> tuple[Piece, list[Piece]]:
        """With those to request meanwhile. They are more, the further the object has been read."""
        place = bisect_right(self._columns_by_start, offset, key=lambda piece: piece.start) - 1
        if place >= 0 and offset < (piece := self._columns_by_start[place]).end:
            return piece, self._columns.after(piece)
        place = bisect_right(self._whole.pieces, offset, key=lambda piece: piece.start) - 1
        piece = self._whole.pieces[place]
        return piece, self._whole.after(piece, most=2 * max(0, place - 1))

    def note(self, piece: Piece, data: memoryview) -> None:
        if piece.start == self._digested:
            self._digest.update(data)
            self._digested = piece.end


class _ObjectFile(io.RawIOBase):
    def __init__(self, files: BucketFiles, of: _Object) -> None:
        self._files = files
        self._object = of
        self._offset = 0
        self._piece = Piece(of.path, 0, 0)
        self._data = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        offset += {io.SEEK_SET: 0, io.SEEK_CUR: self._offset, io.SEEK_END: self._object.size}[whence]
        if offset < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._offset = offset
        return offset

    def read(self, size: int = -1) -> bytes:
        end = self._object.size if size < 0 else min(self._object.size, self._offset + size)
        parts = []
        while self._offset < end:
            if not self._piece.start <= self._offset < self._piece.end:
                self._turn_to_offset()
            parts.append(self._data[self._offset - self._piece.start : end - self._piece.start])
            self._offset += len(parts[-1])
        return b"".join(parts)

    def _turn_to_offset(self) -> None:
        piece, ahead = self._object.piece_at(self._offset)
        self._data = self._files.downloads.get(piece, [*ahead, *self._files.order.after(piece)])
        self._piece = piece
        self._object.note(piece, self._data)

"""Reads the members of a zip archive, which may be zstd, and never unpacks more than a stated limit."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from rollscope.options import MB
from rollscope.readers.text.stream import UNREADABLE
from rollscope.readers.zip_directory import as_stored, check_directory
from rollscope.sources.location import Location

MAX_MEMBER_BYTES = 512 * MB
MAX_ARCHIVE_BYTES = 16 * 1024 * MB

_ZSTD = 93
# zipfile unpacks its other methods without a bound.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _ZSTD)
_DAMAGE = (*UNREADABLE, zipfile.BadZipFile, RuntimeError, ValueError, OverflowError)


class ArchiveError(Exception):
    """Why the whole archive is refused, with the remedy."""


class Archive:
    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file
        # Of several members with one name, the last counts.
        self._members = {member.filename: member for member in file.infolist()}
        sizes = [member.file_size for member in self._members.values()]
        if max(sizes, default=0) > MAX_MEMBER_BYTES or sum(sizes) > MAX_ARCHIVE_BYTES:
            raise ArchiveError(
                f"it unpacks to {sum(sizes) // MB:,} MB, and its largest member to {max(sizes) // MB:,} MB. The limits "
                f"are {MAX_ARCHIVE_BYTES // MB:,} MB and {MAX_MEMBER_BYTES // MB:,} MB. Split it, or move it away."
            )

    @property
    def names(self) -> list[str]:
        return list(self._members)

    def check_names(self) -> None:
        """It looks at every member, so it is for a caller that is about to read them."""
        try:
            check_directory(self._file)
        except _DAMAGE:
            raise ArchiveError("its list of members is corrupt. Copy the file again, or move it away.") from None

    def read(self, name: str) -> bytes:
        """No more is unpacked than the header states, so the limits also hold for an archive whose headers lie."""
        member = self._members[name]
        if member.compress_type not in _METHODS:
            raise ArchiveError(f"its member {name} is neither zstd nor deflate. Pack it again with one of them.")
        try:
            data = self._unpacked(member)
        except _DAMAGE:
            data = None
        if data is None or len(data) != member.file_size or zlib.crc32(data) != member.CRC:
            raise ArchiveError(
                f"its member {name} is corrupt, or does not unpack to the {member.file_size:,} bytes that its header "
                "states. Copy the file again, or move it away."
            )
        return data

    def _unpacked(self, member: zipfile.ZipInfo) -> bytes:
        one_too_many = member.file_size + 1
        if member.compress_type != _ZSTD:
            with self._file.open(member) as stream:
                return stream.read(one_too_many)
        # zipfile has no zstd before Python 3.14.
        with self._file.open(as_stored(member)) as packed, pa.CompressedInputStream(packed, "zstd") as stream:
            return bytes(stream.read(one_too_many))


@contextmanager
def open_archive(path: Location) -> Iterator[Archive]:
    with path.open() as file:
        try:
            zip_file = zipfile.ZipFile(file)
        except _DAMAGE:
            problem = "the archive is cut short or corrupt. If it is still being written, ingest it later."
            raise ArchiveError(problem) from None
        with zip_file:
            yield Archive(zip_file)

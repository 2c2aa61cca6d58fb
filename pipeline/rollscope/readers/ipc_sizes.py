"""The memory that a record batch of an Arrow file or stream takes, from its header and without unpacking it.

pyarrow does not tell this. The headers are FlatBuffers, laid out in Arrow's Message.fbs and File.fbs. Whatever is
damaged or cut short counts as nothing, and is left for the reading itself to report.
"""

import struct
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa

_MESSAGE_START = b"\xff\xff\xff\xff"
_RECORD_BATCH = 3
# The numbers of fields: of a footer, of a message, and of a record batch.
_BATCHES = 3
_KIND, _HEADER, _BODY_BYTES = 1, 2, 3
_BUFFERS, _COMPRESSION = 2, 3
# A file ends with the size of its footer and with "ARROW1".
_TAIL_BYTES = 10


def batch_offsets(file: pa.NativeFile) -> list[int]:
    """Where each record batch begins, in a file that pyarrow has been able to open."""
    end = file.size() - _TAIL_BYTES
    (size,) = struct.unpack("<i", file.read_at(4, end))
    return [offset for offset, _, _ in _Table.root(file.read_at(size, end - size)).structs(_BATCHES, "<qi4xq")]


def need_of_batch(file: pa.NativeFile, offset: int) -> int:
    """The bytes of the first record batch from this offset on, both as stored and, if it is compressed, unpacked."""
    with suppress(struct.error):
        while (start := _bytes_at(file, 8, offset)).startswith(_MESSAGE_START):
            (size,) = struct.unpack("<4xI", start)
            message = _Table.root(_bytes_at(file, size, offset + 8))
            body, body_bytes = offset + 8 + size, message.number(_BODY_BYTES, "<Q")
            offset = body + body_bytes
            if message.number(_KIND, "<B") == _RECORD_BATCH and offset <= file.size():
                return body_bytes + _unpacked_bytes(file, message.table(_HEADER), body)
    return 0


def _unpacked_bytes(file: pa.NativeFile, batch: "_Table", body: int) -> int:
    """Each compressed buffer is led by its unpacked size, or by -1 if it was not worth compressing."""
    if not batch.place(_COMPRESSION):
        return 0
    leads = (_bytes_at(file, 8, body + start) for start, size in batch.structs(_BUFFERS, "<qq") if size)
    return sum(max(0, *struct.unpack("<q", lead)) for lead in leads)


def _bytes_at(file: pa.NativeFile, count: int, offset: int) -> bytes:
    return bytes(file.read_at(count, offset)) if 0 <= offset <= file.size() - count else b""


@dataclass(frozen=True)
class _Table:
    """One of a FlatBuffer. It begins with the distance back to a list of where its fields lie."""

    content: bytes
    start: int

    @classmethod
    def root(cls, content: bytes) -> "_Table":
        return cls(content, *struct.unpack_from("<I", content))

    def place(self, field: int) -> int:
        """0 if the field is absent."""
        places = self.start - self._at(self.start, "<i")
        entry = 4 + 2 * field
        distance = self._at(places + entry, "<H") if entry < self._at(places, "<H") else 0
        return distance and self.start + distance

    def number(self, field: int, layout: str) -> int:
        place = self.place(field)
        return place and self._at(place, layout)

    def table(self, field: int) -> "_Table":
        return _Table(self.content, self._target(field))

    def structs(self, field: int, layout: str) -> list[tuple[int, ...]]:
        if not self.place(field):
            return []
        start = self._target(field)
        size = self._at(start, "<I") * struct.calcsize(layout)
        return list(struct.iter_unpack(layout, self.content[start + 4 : start + 4 + size]))

    def _target(self, field: int) -> int:
        return self.place(field) + self.number(field, "<I")

    def _at(self, place: int, layout: str) -> int:
        return int(struct.unpack_from(layout, self.content, place)[0])

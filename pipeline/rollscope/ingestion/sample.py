"""A digest of the two ends of a file, by which it is known under another name, also after it has grown."""

from pathlib import Path

import xxhash

HEAD_BYTES = 1024
_TAIL_BYTES = 8192


def head_digest(head: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(head)


def sample_of(path: Path, size: int) -> str | None:
    """Of its first `size` bytes. None for a folder, or a file that cannot be read."""
    try:
        with path.open("rb") as file:
            head = file.read(min(size, HEAD_BYTES))
            file.seek(max(0, size - _TAIL_BYTES))
            return f"{head_digest(head)}:{xxhash.xxh3_64_hexdigest(file.read(min(size, _TAIL_BYTES)))}"
    except OSError:
        return None

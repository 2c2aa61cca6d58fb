"""Logs and configs lie beside other data, so damage to one is a warning and does not stop a query on its folder."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from rollscope.errors import InputError
from rollscope.readers.reading import Reading
from rollscope.readers.text.stream import UNREADABLE


@contextmanager
def tolerating_damage(reading: Reading) -> Iterator[None]:
    """Bad rows are skipped, and an error ends the block with a warning. With --strict, both refuse the source."""
    if reading.options.strict:
        yield
        return
    reading.options = replace(reading.options, skip_bad_rows=True)
    try:
        yield
    except (InputError, UnicodeError, *UNREADABLE) as error:
        if reading.next_line > 1 and _fails_decompression(error):
            # The checksum comes last, so the lines that have been taken may be wrong too.
            raise reading.error(f"its compressed data is corrupt ({error}). Copy it again, or move it away.") from error
        reason = str(error).removeprefix(str(reading.path)).strip(",:. ")
        reading.damaged("damaged-log", f"it could not be read to its end ({reason})")


def _fails_decompression(error: Exception) -> bool:
    """A stream that is merely cut short does not. pyarrow has no class for zstd's errors."""
    return isinstance(error, gzip.BadGzipFile | zlib.error) or str(error).startswith("ZSTD decompress failed")


def report_bad_checksums(reading: Reading, offsets: list[int]) -> None:
    """`offsets` has the start of each stretch of the file that was left out."""
    if len(offsets) == 1:
        reading.damaged("bad-checksum", f"the record at byte {offsets[0]:,} has a bad checksum, and was left out")
    elif offsets:
        problem = f"{{n}} records have a bad checksum and were left out, the first at byte {min(offsets):,}"
        reading.damaged("bad-checksum", problem, len(offsets))

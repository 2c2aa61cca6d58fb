"""Logs and configs lie beside other data, so damage to one is a warning and does not stop a query on its folder."""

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
        reason = str(error).removeprefix(str(reading.path)).strip(",:. ")
        reading.damaged("damaged-log", f"it could not be read to its end ({reason})")


def report_bad_checksums(reading: Reading, offsets: list[int]) -> None:
    """`offsets` has the start of each stretch of the file that was left out."""
    if len(offsets) == 1:
        reading.damaged("bad-checksum", f"the record at byte {offsets[0]:,} has a bad checksum, and was left out")
    elif offsets:
        problem = f"{{n}} records have a bad checksum and were left out, the first at byte {min(offsets):,}"
        reading.damaged("bad-checksum", problem, len(offsets))

"""Step and episode tables in CSV."""

from dataclasses import dataclass

from rollscope.readers.base import Batches
from rollscope.readers.columns import role_count
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.tables.batches import table_batches
from rollscope.readers.text.csv_rows import read_csv
from rollscope.readers.text.dialect import Dialect, sniff, with_given_header
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

name = "csv"
version = 6


@dataclass(frozen=True)
class Options:
    # For files without a header: a name for each column, with commas between them.
    header: str | None = None


def find(probe: Probe) -> Source | None:
    dialect = None if probe.records else _dialect(probe)
    if dialect is None:
        return None
    # A line of prose or code can hold the word "reward" between commas; it is not followed by a row of numbers.
    named_as_table = bool({".csv", ".tsv"} & {suffix.lower() for suffix in probe.path.suffixes})
    # A drawing in a comment may be, and then its cells repeat.
    names = [name for name in dialect.names if name]
    looks_like_table = dialect.has_rows and len(set(names)) == len(names)
    is_table = looks_like_table or named_as_table or (probe.named and dialect.header_line == 1)
    return probe.source() if is_table else None


def read(reading: Reading, options: Options, since: Cursor | None) -> Batches:
    dialect = _dialect(Probe(reading.path, reading.options))
    if dialect is None:
        raise reading.error("no header line names a reward. Add one.")
    with read_csv(reading, dialect, since) as table:
        yield from table_batches(table.schema, table.read_with_cursor, reading)


def _dialect(probe: Probe) -> Dialect | None:
    if given := with_given_header(probe.text, probe.options.reader_options.get("header")):
        return given if role_count(given.names, probe.options.columns) else None
    return sniff(probe.text, lambda names: role_count(names, probe.options.columns))

"""Runs a trace reader without a store."""

from dataclasses import dataclass, field
from pathlib import Path

from rollscope.options import ReadOptions
from rollscope.readers import registry
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.sources.location import Location
from tests.samples.traces import EPOCH_NS


@dataclass
class Read:
    reading: Reading
    spans: list = field(default_factory=list)
    captures: list = field(default_factory=list)
    device_spans: list = field(default_factory=list)

    def named(self, kind="range"):
        """Spans as the makers of samples take them."""
        return [(row["name"], *times(row)) for row in self.spans if row["kind"] == kind]

    def busy(self, kind):
        return sorted(times(row) for row in self.device_spans if row["kind"] == kind)

    @property
    def warnings(self):
        return "\n".join(notice.message for notice in self.reading.notices)

    @property
    def codes(self):
        return {notice.code for notice in self.reading.notices}


def times(row):
    return row["start_ns"] - EPOCH_NS, row["end_ns"] - EPOCH_NS


def reader_of(path):
    found = registry.detect(Probe(Location.local(path), ReadOptions(), path.is_dir()), [])
    if found is None:
        return None
    reader, _ = found
    return reader.name


def read(path, reader=None, **options):
    result = Read(Reading.of(Location.local(path), ReadOptions(**options), Path("scratch")))
    for batch in registry.read(reader or reader_of(path), result.reading):
        getattr(result, batch.table).extend(batch.data.to_pylist())
    return result


def edit(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, 1))
    return path

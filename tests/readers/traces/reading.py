"""Runs a trace reader without a store."""

from dataclasses import dataclass, field
from pathlib import Path

from rollscope.options import IngestOptions
from rollscope.readers import registry
from rollscope.readers.base import Context
from rollscope.readers.probe import Probe
from tests.samples.traces import EPOCH_NS


@dataclass
class Read:
    context: Context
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
        return "\n".join(self.context.warnings)


def times(row):
    return row["start_ns"] - EPOCH_NS, row["end_ns"] - EPOCH_NS


def reader_of(path):
    return registry.detect(Probe(path, IngestOptions(), path.is_dir()))


def read(path, reader=None, **options):
    result = Read(Context(path, IngestOptions(**options), Path("scratch")))
    for batch in registry.read(reader or reader_of(path), result.context):
        getattr(result, batch.table).extend(batch.data.to_pylist())
    return result


def edit(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, 1))
    return path

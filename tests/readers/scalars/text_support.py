"""Reads one file with whichever reader takes it, without a store."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from rollscope.options import ReadOptions
from rollscope.readers import registry
from rollscope.readers.base import Batch
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.sources.location import Location


@dataclass
class Read:
    reader: str
    rows: dict
    codes: list

    @property
    def points(self):
        return [(row["iteration"], row["name"], row["value"]) for row in self.rows["scalars"]]

    @property
    def params(self):
        return {row["name"]: row["value"] for row in self.rows["params"]}

    def curves(self, name):
        by_log = defaultdict(list)
        for row in self.rows["scalars"]:
            if row["name"] == name:
                by_log[row.get("log")].append((row["iteration"], row["value"]))
        return dict(by_log)


def reader_of(path, **options):
    found = registry.detect(Probe(Location.local(path), ReadOptions(**options)), [])
    return found and found[0].name


def read(path, **options):
    reader = reader_of(path, **options)
    reading = Reading.of(Location.local(path), ReadOptions(**options), Path("scratch"))
    rows = defaultdict(list)
    for batch in registry.read(reader, reading):
        if isinstance(batch, Batch):
            rows[batch.table] += batch.data.to_pylist()
    return Read(reader, rows, [notice.code for notice in reading.notices])

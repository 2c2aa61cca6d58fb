"""Ingests a path, and gives back what the store then holds."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import rollscope
from rollscope.schema.arrow import loosened


@dataclass
class Read:
    store: Path
    warnings: str

    def episodes(self, *columns):
        rows = rollscope.sql(f"SELECT {', '.join(columns)} FROM episodes ORDER BY episode_id", self.store).rows()
        return rows if len(columns) > 1 else [row[0] for row in rows]

    def steps(self):
        return rollscope.sql("FROM transitions('run') ORDER BY episode_id, step", self.store)

    def stored_steps(self):
        """With the exact Arrow types."""
        tables = [
            pq.read_table(path)
            for path in self.store.rglob("*.parquet")
            if "steps" in str(path.relative_to(self.store))
        ]
        # Files of one shape may differ in which columns they declare non-null.
        tables = [table.cast(loosened(table.schema)) for table in tables]
        return pa.concat_tables(tables).sort_by([("episode_id", "ascending"), ("step", "ascending")])


def read(path, **options):
    store = Path(tempfile.mkdtemp(dir=".")).absolute() / "store"
    return Read(store, "\n".join(rollscope.ingest(path, store, run="run", **options).warnings))


def assert_same(got, expected):
    """Nested dicts and tuples of arrays are equal in value, shape and type."""
    if isinstance(expected, dict):
        assert got.keys() == expected.keys()
        for name in expected:
            assert_same(got[name], expected[name])
    elif isinstance(expected, tuple):
        assert isinstance(got, tuple)
        for mine, other in zip(got, expected, strict=True):
            assert_same(mine, other)
    else:
        np.testing.assert_array_equal(np.asarray(got), np.asarray(expected), strict=True)

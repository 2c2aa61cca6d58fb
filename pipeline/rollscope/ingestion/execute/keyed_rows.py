"""Finds the episode of each row that names it by its key, in whatever order a reader yields the two."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.reading import Reading
from rollscope.readers.spool import Spool
from rollscope.readers.values import convert


class EpisodeKeys:
    """The keys of a source's episodes. Few readers ask for them, so they wait in a spool."""

    def __init__(self, spool: Spool, reading: Reading) -> None:
        self.spool = spool
        self._reading = reading
        self._all: pa.Table | None = None

    def add(self, episodes: pa.Table) -> None:
        if "episode_key" in episodes.column_names:
            self.spool.add(episodes.select(["episode_id", "episode_key"]))

    def ids_of(self, table: str, keys: pa.ChunkedArray) -> pa.ChunkedArray:
        """Call this only once all episodes have been added."""
        known = self._known()
        keys = convert(keys, pa.string()).values
        positions = pc.index_in(keys, known["episode_key"], skip_nulls=True)
        if positions.null_count:
            missing = keys.filter(pc.is_null(positions))[0].as_py()
            raise self._reading.error(f"a row of {table} belongs to episode {missing!r}, and no episode has that key.")
        named = known["episode_key"].filter(pc.is_in(known["episode_key"], keys))
        counts = pc.value_counts(named)
        if len(counts) < len(named):
            shared = counts.field("values")[int(np.argmax(counts.field("counts")))].as_py()
            raise self._reading.error(f"a row of {table} belongs to episode {shared!r}, and several have that key.")
        return known["episode_id"].take(positions)

    def _known(self) -> pa.Table:
        if self._all is None:
            none = pa.schema({"episode_id": pa.int64(), "episode_key": pa.string()}).empty_table()
            tables = [none, self._reading.earlier(none.column_names), *self.spool]
            # Earlier episodes that have no keys come without that column.
            self._all = pa.concat_tables([table for table in tables if table.num_columns == none.num_columns])
        return self._all

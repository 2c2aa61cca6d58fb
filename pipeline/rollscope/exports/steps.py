"""The steps of chosen episodes, read straight from the store's files so that every type stays as it is."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rollscope.errors import UsageError, counted
from rollscope.exports.chosen import Chosen
from rollscope.notices import Notice
from rollscope.options import MB
from rollscope.plaintext import sql_name
from rollscope.query.session import Session
from rollscope.readers.parquet_batches import leaves_of
from rollscope.readers.unify import as_type
from rollscope.schema.arrow import arrow_schema, decoded, loosened, with_columns
from rollscope.schema.footers import column_chunks
from rollscope.schema.tables import LABELLED, TABLES
from rollscope.store.files import open_file

# Any other column that the steps have may vary within an episode, so there the steps' own values are kept.
_ALWAYS_FROM_THE_EPISODE = ("run", "env", "policy", "seed", "split")
_FILLED_BYTES = 16 * MB


class ChosenSteps:
    """Each step has its episode's labels too, so that the export can be read again by itself."""

    def __init__(self, session: Session, chosen: Chosen) -> None:
        self._root = session.root
        extras = [name for name in session.manifest.columns("episodes") if name not in TABLES["episodes"]]
        labels = ["run", "episode_key", *LABELLED, *(name for name in extras if not name.startswith("success_"))]
        listed = ", ".join(map(sql_name, ["episode_id", "length", "terminated", "truncated", *labels]))
        episodes = (
            session.stream(f"SELECT {listed} {chosen.query} ORDER BY episode_id").to_arrow().read_all().combine_chunks()
        )
        self._ids = episodes["episode_id"].to_numpy()
        has_no_steps = pc.equal(episodes["length"], 0)
        self._stepless = episodes.select(["episode_id", "terminated", "truncated"]).filter(has_no_steps)
        self._labels = episodes.select([name for name in labels if episodes[name].null_count < episodes.num_rows])
        self._found = np.zeros(len(self._ids), bool)
        self.files = [
            file for file in session.manifest.files_of("steps") if self._has_id_between(file.first_id, file.last_id)
        ]

    @property
    def episodes(self) -> int:
        """How many have been yielded."""
        return int(self._found.sum())

    @property
    def notices(self) -> list[Notice]:
        missing = len(self._ids) - self.episodes
        if not missing:
            return []
        message = f"Left out {counted(missing, 'episode')} without stored steps. --table episodes has them."
        return [Notice("no-steps", message)]

    def tables(self) -> Iterator[pa.Table]:
        """In each file's own schema. An episode's steps come together and in order."""
        for file in self.files:
            with open_file(self._root, file) as parquet:
                for row_group in self._row_groups(parquet):
                    steps = self._chosen_with_labels(parquet.read_row_group(row_group))
                    if steps.num_rows:
                        yield steps

    def under_one_schema(self) -> pa.RecordBatchReader:
        """All the steps, followed by a row with neither step nor reward for each episode of length 0."""
        no_steps = arrow_schema("steps").empty_table()
        markers = self._chosen_with_labels(pa.concat_tables([no_steps, self._stepless], promote_options="default"))
        schemas = [markers.schema]
        for file in self.files:
            with open_file(self._root, file) as parquet:
                schemas.append(self._chosen_with_labels(parquet.schema_arrow.empty_table()).schema)
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise UsageError(
                f"The selected steps differ in shape ({error}). Select one run or env, or pass --layout per-episode."
            ) from error

        tables = chain(self.tables(), [markers])
        # An empty cell of a fixed size, in a column that only other files have, takes as much room as a full one.
        empty_row = pa.table([pa.nulls(1, field.type) for field in schema], names=schema.names)
        most_rows = max(1, _FILLED_BYTES // empty_row.nbytes)
        parts = (table.slice(start, most_rows) for table in tables for start in range(0, table.num_rows, most_rows))
        batches = (batch for part in parts for batch in _conformed(part, schema).to_batches())
        return pa.RecordBatchReader.from_batches(schema, batches)

    def _row_groups(self, parquet: pq.ParquetFile) -> list[int]:
        """Those that may have steps of the chosen episodes."""
        if parquet.num_row_groups == 1:
            return [0]
        without = {
            ids.row_group
            for ids in column_chunks(parquet.metadata, leaves_of(parquet, ["episode_id"]))
            if ids.lowest is not None and ids.highest is not None and not self._has_id_between(ids.lowest, ids.highest)
        }
        return [number for number in range(parquet.num_row_groups) if number not in without]

    def _has_id_between(self, first: int, last: int) -> bool:
        return bool(self._ids.searchsorted(first) < self._ids.searchsorted(last, "right"))

    def _chosen_with_labels(self, steps: pa.Table) -> pa.Table:
        """The steps that belong to chosen episodes, with their labels. Those episodes are marked as found."""
        ids = steps["episode_id"].to_numpy()
        positions = np.minimum(self._ids.searchsorted(ids), len(self._ids) - 1)
        is_chosen = self._ids[positions] == ids
        steps = steps.cast(loosened(steps.schema))
        if not is_chosen.all():
            steps = steps.filter(pa.array(is_chosen))
        positions = positions[is_chosen]
        self._found[positions] = True

        on_the_steps = {name.lower() for name in steps.column_names}
        episode_labels = {
            name: self._labels[name].take(positions)
            for name in self._labels.column_names
            if name.lower() not in on_the_steps or name in _ALWAYS_FROM_THE_EPISODE
        }
        step_labels = {name: decoded(steps[name]) for name in steps.column_names if name in LABELLED}
        return with_columns(steps, step_labels | episode_labels)


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table in the schema's types, with nulls for the columns that it lacks."""
    columns = []
    for field in schema:
        if field.name in table.column_names:
            columns.append(as_type(table[field.name], field.type))
        else:
            columns.append(pa.nulls(table.num_rows, field.type))
    return pa.table(columns, schema=schema)

"""The steps of chosen episodes, read straight from the store's files so that every type stays as it is."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.errors import UsageError, counted
from rollscope.exports.chosen import Chosen
from rollscope.plaintext import sql_name
from rollscope.query.session import Session
from rollscope.readers.unify import as_type
from rollscope.schema.arrow import arrow_schema, decoded, loosened, with_columns
from rollscope.schema.tables import LABELLED, TABLES
from rollscope.store.files import open_file


class ChosenSteps:
    """Each step has its episode's labels too, so that the export can be read again by itself."""

    def __init__(self, session: Session, chosen: Chosen) -> None:
        self._root = session.root
        extras = [name for name in session.manifest.columns("episodes") if name not in TABLES["episodes"]]
        names = [
            "episode_id",
            "length",
            "terminated",
            "truncated",
            "run",
            "episode_key",
            *LABELLED,
            *(name for name in extras if not name.startswith("success_")),
        ]
        listed = ", ".join(map(sql_name, names))
        episodes = (
            session.stream(f"SELECT {listed} {chosen.query} ORDER BY episode_id").to_arrow().read_all().combine_chunks()
        )
        self._ids = episodes["episode_id"].to_numpy()
        self._stepless = episodes.select(["episode_id", "terminated", "truncated"]).filter(
            pc.equal(episodes["length"], 0)
        )
        self._labels = episodes.select([name for name in names[4:] if episodes[name].null_count < episodes.num_rows])
        self._found = np.zeros(len(self._ids), bool)
        self.files = [
            file for file in session.manifest.files_of("steps") if self._overlaps(file.first_id, file.last_id)
        ]

    @property
    def episodes(self) -> int:
        """How many have been yielded."""
        return int(self._found.sum())

    @property
    def warnings(self) -> list[str]:
        missing = len(self._ids) - self.episodes
        return [f"Left out {counted(missing, 'episode')} without stored steps. --table episodes has them."] * bool(
            missing
        )

    def tables(self) -> Iterator[pa.Table]:
        """In each file's own schema. An episode's steps come together and in order."""
        for file in self.files:
            with open_file(self._root, file) as parquet:
                column = [parquet.schema.column(index).path for index in range(len(parquet.schema))].index("episode_id")
                for index in range(parquet.num_row_groups):
                    ids = parquet.metadata.row_group(index).column(column).statistics
                    if self._overlaps(ids.min, ids.max) and (steps := self._labelled(parquet.read_row_group(index))):
                        yield steps

    def uniform(self) -> pa.RecordBatchReader:
        """All under one schema, followed by a row with neither step nor reward for each episode of length 0."""
        markers = self._labelled(self._stepless, arrow_schema("steps"))
        schemas = [markers.schema]
        for file in self.files:
            with open_file(self._root, file) as parquet:
                schemas.append(self._labelled(parquet.schema_arrow.empty_table()).schema)
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise UsageError(
                f"The selected steps differ in shape ({error}). Select one run or env, or pass --layout per-episode."
            ) from error

        def batches() -> Iterator[pa.RecordBatch]:
            for table in chain(self.tables(), [markers]):
                columns = [
                    as_type(table[f.name], f.type) if f.name in table.column_names else pa.nulls(len(table), f.type)
                    for f in schema
                ]
                yield from pa.table(columns, schema=schema).to_batches()

        return pa.RecordBatchReader.from_batches(schema, batches())

    def _overlaps(self, first: int, last: int) -> bool:
        return bool(self._ids.searchsorted(first) < self._ids.searchsorted(last, "right"))

    def _labelled(self, steps: pa.Table, padding: pa.Schema | None = None) -> pa.Table:
        if padding:
            steps = pa.concat_tables([padding.empty_table(), steps], promote_options="default")
        ids = steps["episode_id"].to_numpy()
        positions = np.minimum(self._ids.searchsorted(ids), len(self._ids) - 1)
        wanted = self._ids[positions] == ids
        steps, positions = steps.cast(loosened(steps.schema)).filter(pa.array(wanted)), positions[wanted]
        self._found[positions] = True
        # A column that is on the steps may vary within an episode. Only a label overrules it.
        lower = {name.lower() for name in steps.column_names}
        names = [
            name
            for name in self._labels.column_names
            if name.lower() not in lower or name in ("run", "env", "policy", "seed", "split")
        ]
        labels = {name: self._labels[name].take(positions) for name in names}
        coded = {field.name: decoded(steps[field.name]) for field in steps.schema if field.name in LABELLED}
        return with_columns(steps, coded | labels)

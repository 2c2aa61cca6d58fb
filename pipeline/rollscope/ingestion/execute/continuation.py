"""What the store keeps so that a file can be read on when it has grown, and what is done with it then."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Self

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.errors import StoreError
from rollscope.ingestion.episodes.growing import StepsState
from rollscope.ingestion.jobs import StoredBeginning
from rollscope.ingestion.trials.series import Attempt
from rollscope.notices import Notice
from rollscope.options import StoreRoot
from rollscope.readers.reading import Reading
from rollscope.sources.cursor import CannotContinueError, Cursor
from rollscope.store.files import open_file, source_ids


class Totals(msgspec.Struct, omit_defaults=True):
    """What the sources table says of some of a source's rows."""

    rows: dict[str, int] = {}
    reward_sum: float = 0.0
    names: set[str] = set()
    splits: set[str] = set()
    length_units: set[str] = set()
    # Some episode may have begun in another file, or may go on in one.
    has_fragments: bool = False
    has_step_numbers: bool = False

    def count(self, table: str) -> int:
        return self.rows.get(table, 0)

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            dict(Counter(self.rows) + Counter(other.rows)),
            self.reward_sum + other.reward_sum,
            self.names | other.names,
            self.splits | other.splits,
            self.length_units | other.length_units,
            self.has_fragments or other.has_fragments,
            self.has_step_numbers or other.has_step_numbers,
        )


class Continuation(msgspec.Struct, omit_defaults=True):
    """It is stored as JSON in the source's row."""

    position: int
    # Of the bytes that had been read. Reading goes on only if the file still begins with them.
    digest: str
    # Of the rows before the cursor. JSON has no NaN, so their sum of rewards is kept apart, as text.
    final: Totals
    final_reward_sum: str
    state: dict[str, Any] = {}
    steps: StepsState | None = None
    attempts: dict[str, Attempt] = {}
    # Of the whole file.
    raised: list[tuple[Notice, int]] = []
    tallies: dict[str, int] = {}
    first_skipped: str = ""

    @classmethod
    def of(
        cls,
        cursor: Cursor,
        steps: StepsState | None,
        attempts: dict[str, Attempt],
        final: Totals,
        reading: Reading,
        digest: str,
    ) -> Self:
        return cls(
            cursor.position,
            digest,
            msgspec.structs.replace(final, reward_sum=0.0),
            repr(final.reward_sum),
            dict(cursor.state),
            steps,
            attempts,
            sorted(reading.raised.items(), key=lambda item: item[0].message),
            dict(+reading.tallies),
            reading.first_skipped,
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            return msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError as error:
            raise CannotContinueError("another version of rollscope left the cursor") from error

    def to_json(self) -> str:
        return msgspec.json.encode(self, order="deterministic").decode()

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.position, self.state)

    @property
    def final_totals(self) -> Totals:
        return msgspec.structs.replace(self.final, reward_sum=float(self.final_reward_sum))

    def carry_over(self, replayed: Reading, reading: Reading) -> None:
        """Add to `reading` what was noticed before the cursor: all that was noticed, less what a replay notices."""
        reading.raised += Counter(dict(self.raised)) - replayed.raised
        reading.tallies += Counter(self.tallies) - replayed.tallies
        reading.first_skipped = self.first_skipped or reading.first_skipped


class FinalEpisodes:
    """The episodes that the store has of a source before its cursor."""

    def __init__(self, root: StoreRoot, beginning: StoredBeginning) -> None:
        self._root = root
        self._beginning = beginning
        self._cache: dict[tuple[str, ...], pa.Table] = {}

    def read(self, columns: Sequence[str]) -> pa.Table:
        """Those of the columns that they have, in the order of their ids."""
        if tuple(columns) not in self._cache:
            tables = [table for table in self._tables(columns) if table.num_rows]
            whole = (
                pa.concat_tables(tables, promote_options="default").sort_by("episode_id") if tables else pa.table({})
            )
            self._cache[tuple(columns)] = whole.select([name for name in columns if name in whole.column_names])
        return self._cache[tuple(columns)]

    def has_any(self, rows: pa.Table) -> bool:
        """Whether one of them agrees with one of the rows in every column that both have. In doubt, it says yes."""
        if not rows.num_rows:
            return False
        # The key alone nearly always settles it, and is much less to read.
        if "episode_key" in rows.column_names and not _sharing_values(self.read(["episode_key"]), rows).num_rows:
            return False
        stored = self.read(["episode_id", *rows.column_names])
        names = [name for name in rows.column_names if name in stored.column_names]
        if not names:
            return bool(stored.num_rows)
        candidates = _sharing_values(stored.select(names), rows)
        # By repr, NaN equals itself.
        wanted = set(map(repr, rows.select(names).cast(candidates.schema).to_pylist()))
        return any(repr(row) in wanted for row in candidates.to_pylist())

    def _tables(self, columns: Sequence[str]) -> Iterable[pa.Table]:
        for file in self._beginning.episode_files:
            try:
                with open_file(self._root, file) as parquet:
                    present = parquet.schema_arrow.names
                    table = parquet.read(
                        [name for name in {"episode_id": 0, **dict.fromkeys(columns)} if name in present]
                    )
            except StoreError as error:
                raise CannotContinueError("a file of its episodes has been merged and vacuumed") from error
            if len(file.source_ids) > 1:
                table = table.filter(pc.equal(source_ids(table, "episodes"), self._beginning.record.source_id))
            yield table


def _sharing_values(stored: pa.Table, rows: pa.Table) -> pa.Table:
    """The stored rows each of whose values occurs in that column of `rows`."""
    for name in stored.column_names:
        if not pa.types.is_null(stored[name].type):
            stored = stored.filter(pc.is_in(stored[name], rows[name].cast(stored[name].type)))
    return stored

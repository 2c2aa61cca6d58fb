"""Finds where episodes begin in a stream of steps, and regroups the stream into whole episodes."""

from collections.abc import Generator, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.ingestion.episodes.autoreset import without_reset_rows
from rollscope.ingestion.episodes.edge_rows import without_edge_rows
from rollscope.ingestion.episodes.pieces import OutOfOrderError, Piece
from rollscope.ingestion.episodes.sorting import sort_tables
from rollscope.ingestion.episodes.step_columns import END_FLAGS, Indices, Mask, flagged, run_starts
from rollscope.ingestion.episodes.validate import IDENTITY, reject
from rollscope.options import MB
from rollscope.readers.base import ROW
from rollscope.readers.columns import column_flag
from rollscope.readers.reading import Reading
from rollscope.schema.arrow import take_sorted

# A column of steps whose episodes are already settled, by linking files. It overrules all other keys.
EPISODE = "_episode"
# An episode above this size is passed on in parts.
_LARGEST_HELD = 16 * MB
# So many of its rows are held back, since the last may turn out to be no step.
_ROWS_HELD_BACK = 2
_SMALL_SOURCE = 1 * MB


class Splitter:
    """Tries the steps as they come, which costs nothing if they are in order, or with `sort` sorts them first."""

    def __init__(self, reading: Reading, *, sort: bool, keys: Sequence[str] | None = None) -> None:
        self._reading = reading
        self._sort = sort
        self._given_keys = keys
        # The columns that tell one episode from another, and those of them that are empty in the first rows.
        self.keys: list[str] = []
        self.empty_keys: list[str] = []
        self._has_id = False
        self._has_step_numbers = False
        self._keys_seen: list[pa.Table] = []

    def pieces(self, tables: Iterable[pa.Table]) -> Generator[Piece, None, None]:
        for piece in self.untidied_pieces(tables):
            yield without_edge_rows(piece, self._reading, is_sorted=self._sort)

    def piece_of(self, table: pa.Table) -> Piece:
        """For steps that are all in one table and in order. Rows in which an environment only resets are kept."""
        self._choose_keys(table)
        data, starts = self._split(table, starts_with_held=False)
        return without_edge_rows(Piece(data, starts), self._reading, is_sorted=False)

    def untidied_pieces(self, tables: Iterable[pa.Table]) -> Generator[Piece, None, None]:
        """As `pieces`, but still with the rows that only hold a first or last observation."""
        # The last episode so far, which the next table may continue.
        held: pa.Table | None = None
        is_continued = False
        for table, is_all in _with_whether_alone(self._prepared(tables)):
            if held is None:
                data, starts = self._split(table, starts_with_held=False)
            else:
                data, starts = self._split(pa.concat_tables([held, table]), starts_with_held=True)
            if is_all:
                yield Piece(data, starts)
                return
            cut = int(starts[-1])
            is_enormous = data.slice(cut).nbytes > _LARGEST_HELD and data.num_rows - cut > _ROWS_HELD_BACK
            if is_enormous:
                cut = data.num_rows - _ROWS_HELD_BACK
            held = data.slice(cut)
            if cut:
                yield Piece(data.slice(0, cut), starts[starts < cut], is_continued, unfinished=is_enormous)
                is_continued = is_enormous
        if held is not None:
            yield Piece(held, np.zeros(1, np.int64), is_continued)
            self._check_no_key_returns()

    def _prepared(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """The tables, sorted if need be, and without the rows in which an environment only resets."""
        rest = (table for table in tables if table.num_rows)
        first = next(rest, None)
        if first is None:
            return iter(())
        self._choose_keys(first)
        stream = _starting_with(first, rest)
        reading = self._reading
        if self._sort:
            order = [*self.keys, "step", ROW] if self._has_id and self._has_step_numbers else [*self.keys, ROW]
            stream = sort_tables(stream, order, reading.scratch, 2 * reading.options.resources.buffer_bytes)
        if reading.is_plain_table:
            stream = without_reset_rows(stream, [key for key in self.keys if key != "episode_key"], reading)
        return stream

    def _choose_keys(self, first: pa.Table) -> None:
        names = first.column_names
        self._has_id = "episode_key" in names
        self._has_step_numbers = "step" in names
        if self._given_keys is not None:
            self.keys = list(self._given_keys)
        elif EPISODE in names:
            self.keys = [EPISODE]
        else:
            self.keys = [name for name in (*IDENTITY, "episode_key") if name in names]
            if self._has_id:
                # A seed that is logged only at the reset must not make two episodes of one.
                self.keys = [key for key in self.keys if first[key].null_count in (0, first.num_rows)]
        self.empty_keys = [key for key in self.keys if first[key].null_count == first.num_rows]
        if not self._has_id and self._reading.is_plain_table and not set(END_FLAGS) & set(names):
            as_episodes = column_flag("total_reward", self._reading.column_names.get("reward", "NAME"))
            self._reading.warn(
                "no-episode-boundaries",
                "no column has episode ids or end flags, so rows are steps of one episode until the step restarts; "
                f"if each row is an episode, pass {as_episodes}; if it is a log of training, pass --reader log-table",
            )

    def _split(self, data: pa.Table, *, starts_with_held: bool) -> tuple[pa.Table, Indices]:
        """The rows, less any bad ones, and where each episode starts."""
        is_start = np.zeros(data.num_rows, bool)
        is_start[0] = True
        for key in self.keys:
            is_start[run_starts(data[key])] = True
        if self.keys and not self._sort:
            starts = np.flatnonzero(is_start)
            self._note_keys(data, starts[1:] if starts_with_held else starts)

        if self._has_id and self._has_step_numbers:
            steps = _steps(data)
            self._note_changing_labels(data, is_start, steps)
            repeats = _going_backwards(steps, is_start)
            if len(repeats):
                return self._without_duplicates(data, is_start, repeats)
        elif EPISODE in self.keys:
            pass
        elif self._has_id:
            self._split_reused_ids(data, is_start)
        else:
            is_start[1:] |= flagged(data)[:-1]
            if self._has_step_numbers:
                self._split_at_restarts(data, is_start)
        return data, np.flatnonzero(is_start)

    def _split_reused_ids(self, data: pa.Table, is_start: Mask) -> None:
        """Without step numbers, an id that goes on after its ending is a new episode. Flags in a row are one ending."""
        ended = flagged(data)
        if self._reading.is_plain_table:
            is_start[1:] |= ended[:-1] & ~ended[1:]
        if not self._sort:
            return
        is_apart = np.diff(data[ROW].to_numpy()) != 1
        is_start[1:] |= ended[:-1] & is_apart
        has_flags = bool(set(END_FLAGS) & set(data.column_names))
        if not has_flags and (is_apart & ~is_start[1:]).any():
            self._reading.warn(
                "scattered-episode",
                "rows of one id lie apart, with no step numbers, and were taken as one episode; "
                "if another column tells them apart, pass --column env_index=NAME",
            )

    def _note_changing_labels(self, data: pa.Table, is_start: Mask, steps: Indices) -> None:
        if self._sort or len(self.keys) < 2:
            return
        starts = np.flatnonzero(is_start[1:]) + 1
        running_on = starts[steps[starts] == steps[starts - 1] + 1]
        id_before = take_sorted(data["episode_key"], running_on - 1)
        id_after = take_sorted(data["episode_key"], running_on)
        within_an_id = running_on[pc.equal(id_before, id_after).to_numpy()]
        if not len(within_an_id):
            return
        for role in self.keys[:-1]:
            changes = pc.not_equal(take_sorted(data[role], within_an_id - 1), take_sorted(data[role], within_an_id))
            self._reading.warn(
                "label-splits-episode",
                f"an id's steps run on while its {role} changes, which starts another episode; "
                f"to keep it whole, pass --column {role}=",
                pc.sum(changes).as_py() or 0,
            )

    def _split_at_restarts(self, data: pa.Table, is_start: Mask) -> None:
        """Without ids, a step that goes back to 0 or 1 starts an episode."""
        steps = _steps(data)
        backwards = _going_backwards(steps, is_start)
        unexplained = backwards[steps[backwards] > 1]
        if len(unexplained):
            if self.keys and not self._sort:
                raise OutOfOrderError
            reward = self._reading.column_names.get("reward", "NAME")
            raise self._reading.error(
                "the step goes backwards, and no column says which episode a row is in. "
                "If one has the episodes' ids, pass --column episode_id=NAME. "
                "If one tells interleaved environments apart, pass --column env_index=NAME. "
                f"If each row is an episode, pass {column_flag('total_reward', reward)}.",
                data[ROW][int(unexplained[0])].as_py(),
            )
        is_start[backwards] = True

    def _without_duplicates(self, data: pa.Table, is_start: Mask, repeats: Indices) -> tuple[pa.Table, Indices]:
        if not self._sort:
            raise OutOfOrderError
        is_repeat = np.zeros(data.num_rows, bool)
        is_repeat[repeats] = True
        first = data.slice(int(repeats[0]), 1).select(["episode_key", "step"]).to_pylist()[0]
        problem = f"episode {first['episode_key']} has step {first['step']} twice"
        remedy = "If another column tells such episodes apart, pass --column env_index=NAME."
        if _are_copies(data, repeats):
            remedy += " If rows were written twice, pass --skip-bad-rows."
        kept = reject(data, pa.array(is_repeat), self._reading, problem, "step", remedy)
        return kept, np.flatnonzero(is_start[~is_repeat])

    def _note_keys(self, data: pa.Table, starts: Indices) -> None:
        """In steps that are in order, no key comes back once another has begun."""
        keys = pa.table({key: take_sorted(data[key], starts) for key in self.keys})
        if not _all_distinct(keys):
            raise OutOfOrderError
        self._keys_seen.append(keys)

    def _check_no_key_returns(self) -> None:
        if len(self._keys_seen) > 1 and not _all_distinct(pa.concat_tables(self._keys_seen)):
            raise OutOfOrderError


def _steps(data: pa.Table) -> Indices:
    """The step numbers. An empty one sorts last."""
    column = data["step"]
    if column.null_count:
        column = pc.fill_null(column, np.iinfo(np.int64).max)
    return np.asarray(column.to_numpy())


def _are_copies(data: pa.Table, repeats: Indices) -> bool:
    """Whether each of these rows equals the row before it, so that nothing is lost without it."""
    values = data.drop_columns(ROW)
    return bool(values.take(repeats).equals(values.take(repeats - 1)))


def _going_backwards(steps: Indices, is_start: Mask) -> Indices:
    """The rows within an episode whose step is not above the one before."""
    return np.flatnonzero((steps[1:] <= steps[:-1]) & ~is_start[1:]) + 1


def _all_distinct(keys: pa.Table) -> bool:
    last_key = keys.columns[-1]
    if keys.num_rows < 2:
        return True
    # Ids usually ascend, which is much quicker to see.
    if pc.all(pc.less(last_key[:-1], last_key[1:]), skip_nulls=False).as_py():
        return True
    return bool(keys.group_by(keys.column_names, use_threads=False).aggregate([]).num_rows == keys.num_rows)


def _with_whether_alone(tables: Iterator[pa.Table]) -> Iterator[tuple[pa.Table, bool]]:
    """Gives a small source as one table, and says so. As one piece instead of two, it costs half as much."""
    first: list[pa.Table] = []
    size = 0
    while size < _SMALL_SOURCE and (table := next(tables, None)) is not None:
        first.append(table)
        size += table.nbytes
    if first and size < _SMALL_SOURCE:
        yield pa.concat_tables(first), True
        return
    while first:
        yield first.pop(0), False
    for table in tables:
        yield table, False


def _starting_with(first: pa.Table, rest: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Unlike `itertools.chain`, this lets go of the first table once it has been used."""
    yield first
    del first
    yield from rest

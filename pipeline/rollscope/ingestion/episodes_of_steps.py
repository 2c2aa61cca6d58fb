"""Finds where episodes begin in a stream of steps, and regroups the stream into whole episodes."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.ingestion.autoreset import without_reset_rows
from rollscope.ingestion.sorting import sort_tables
from rollscope.ingestion.step_columns import END_FLAGS, Indices, Mask, flagged, run_starts
from rollscope.ingestion.validate import IDENTITY, reject
from rollscope.options import MB
from rollscope.readers.base import ROW
from rollscope.readers.reading import Reading
from rollscope.schema.arrow import take_sorted, with_columns

# A column of steps whose episodes are already settled, by linking files. It overrules all other keys.
EPISODE = "_episode"
# An episode above this size is passed on in parts.
_LARGEST_HELD = 16 * MB


class OutOfOrderError(Exception):
    """The steps are not in episode and step order. The source must be read again, sorted."""


@dataclass(frozen=True)
class Piece:
    """Steps in order, and the row at which each episode starts. Only an enormous episode spans pieces."""

    data: pa.Table
    starts: Indices
    # The first episode began in the piece before.
    continued: bool = False
    # The last episode goes on in the next piece.
    unfinished: bool = False

    @property
    def ends(self) -> Indices:
        return np.append(self.starts[1:], self.data.num_rows)


class Splitter:
    """Tries the steps as they come, which costs nothing if they are in order, or with `sort` sorts them first."""

    def __init__(self, reading: Reading, *, sort: bool) -> None:
        self._reading, self._sort = reading, sort
        self._keys: list[str] = []
        self._has_id = self._by_step = False
        self._seen: list[pa.Table] = []

    def pieces(self, tables: Iterable[pa.Table]) -> Generator[Piece, None, None]:
        tables = (table for table in tables if table.num_rows)
        if (first := next(tables, None)) is None:
            return
        names = first.column_names
        self._keys = [EPISODE] if EPISODE in names else [name for name in (*IDENTITY, "episode_key") if name in names]
        self._has_id = "episode_key" in names
        self._by_step = self._has_id and "step" in names
        if self._has_id:
            # A seed that is logged only at the reset must not make two episodes of one.
            self._keys = [key for key in self._keys if not 0 < first[key].null_count < first.num_rows]
        elif self._reading.is_plain_table and not set(END_FLAGS) & set(names):
            self._reading.warn(
                "TODO",
                "no column has episode ids or end flags, so rows are steps of one episode until the step restarts; "
                "if each row is an episode, pass --column total_reward=NAME",
            )
        stream = _starting_with(first, tables)
        del first
        if self._sort:
            order = [*self._keys, *(["step"] if self._by_step else []), ROW]
            stream = sort_tables(stream, order, self._reading.scratch, 2 * self._reading.options.resources.buffer_bytes)

        if self._reading.is_plain_table:
            stream = without_reset_rows(stream, [key for key in self._keys if key != "episode_key"], self._reading)

        held, continued = None, False
        for table in stream:
            data, starts = self._split(table if held is None else pa.concat_tables([held, table]), held is not None)
            cut = int(starts[-1])
            if enormous := data.slice(cut).nbytes > _LARGEST_HELD and data.num_rows - cut > 2:
                cut = data.num_rows - 2
            held = data.slice(cut)
            if cut:
                yield self._tidy(Piece(data.slice(0, cut), starts[starts < cut], continued, enormous))
                continued = enormous
        assert held is not None
        yield self._tidy(Piece(held, np.zeros(1, np.int64), continued))
        self._check_no_key_returns()

    def _split(self, data: pa.Table, starts_with_held: bool) -> tuple[pa.Table, Indices]:
        is_start = np.zeros(data.num_rows, bool)
        is_start[0] = True
        for key in self._keys:
            is_start[run_starts(data[key])] = True
        if not self._sort and self._keys:
            fresh = np.flatnonzero(is_start)[int(starts_with_held) :]
            self._note_keys(pa.table({key: take_sorted(data[key], fresh) for key in self._keys}))

        if self._by_step:
            steps = _steps(data)
            self._note_changing_labels(data, is_start, steps)
            backwards = np.flatnonzero((steps[1:] <= steps[:-1]) & ~is_start[1:]) + 1
            if len(backwards):
                return self._without_duplicates(data, is_start, backwards)
        elif EPISODE not in self._keys:
            ended = flagged(data)[:-1]
            if not self._has_id:
                is_start[1:] |= ended
            else:
                self._split_reused_ids(data, is_start)
            if not self._has_id and "step" in data.column_names:
                self._split_at_restarts(data, is_start)
        return data, np.flatnonzero(is_start)

    def _split_reused_ids(self, data: pa.Table, is_start: Mask) -> None:
        """Without step numbers, an id that goes on after its ending is a new episode. Flags in a row are one ending."""
        ended, is_apart = flagged(data), np.diff(data[ROW].to_numpy()) != 1
        if self._reading.is_plain_table:
            is_start[1:] |= ended[:-1] & ~ended[1:]
        if self._sort:
            is_start[1:] |= ended[:-1] & is_apart
            if not set(END_FLAGS) & set(data.column_names) and (is_apart & ~is_start[1:]).any():
                self._reading.warn(
                    "TODO",
                    "rows of one id lie apart, with no step numbers, and were taken as one episode; "
                    "if another column tells them apart, pass --column env_index=NAME",
                )

    def _note_changing_labels(self, data: pa.Table, is_start: Mask, steps: Indices) -> None:
        if self._sort or len(self._keys) < 2:
            return
        starts = np.flatnonzero(is_start[1:]) + 1
        starts = starts[steps[starts] == steps[starts - 1] + 1]
        before, after = (take_sorted(data["episode_key"], rows) for rows in (starts - 1, starts))
        if pc.any(pc.equal(before, after)).as_py():
            self._reading.warn(
                "TODO",
                f"an id's steps run on while its {' or '.join(self._keys[:-1])} changes, which starts another episode; "
                "to keep it whole, pass --column ROLE= for that role",
            )

    def _split_at_restarts(self, data: pa.Table, is_start: Mask) -> None:
        steps = _steps(data)
        backwards = np.flatnonzero((steps[1:] <= steps[:-1]) & ~is_start[1:]) + 1
        if len(wrong := backwards[steps[backwards] > 1]):
            if self._keys and not self._sort:
                raise OutOfOrderError
            raise self._reading.error(
                "the step goes backwards, and no column says which episode a row is in. "
                "Pass --column episode_id=NAME, or --column env_index=NAME for interleaved environments.",
                data[ROW][int(wrong[0])].as_py(),
            )
        is_start[backwards] = True

    def _without_duplicates(self, data: pa.Table, is_start: Mask, repeats: Indices) -> tuple[pa.Table, Indices]:
        if not self._sort:
            raise OutOfOrderError
        bad = np.zeros(data.num_rows, bool)
        bad[repeats] = True
        row = data.slice(int(repeats[0]), 1).select(["episode_key", "step"]).to_pylist()[0]
        problem = (
            f"episode {row['episode_key']} has step {row['step']} twice "
            "(if another column tells such episodes apart, pass --column env_index=NAME)"
        )
        return reject(data, pa.array(bad), self._reading, problem, "step"), np.flatnonzero(is_start[~bad])

    def _note_keys(self, keys: pa.Table) -> None:
        if not _all_distinct(keys):
            raise OutOfOrderError
        self._seen.append(keys)

    def _check_no_key_returns(self) -> None:
        if len(self._seen) > 1 and not _all_distinct(pa.concat_tables(self._seen)):
            raise OutOfOrderError

    def _tidy(self, piece: Piece) -> Piece:
        """Drop the rows that only carry a first or last observation, and refuse any other gap in the rewards."""
        data = piece.data
        if "reward" not in data.column_names or not data["reward"].null_count:
            return piece
        empty = pc.is_null(data["reward"]).to_numpy()
        lengths = piece.ends - piece.starts
        # An episode with no reward on any row has steps, and an unknown return.
        empty &= np.repeat(~np.logical_and.reduceat(empty, piece.starts), lengths)
        lasts = piece.ends[: len(lengths) - piece.unfinished] - 1
        at_edge = np.zeros(data.num_rows, bool)
        at_edge[piece.starts[piece.continued :]] = at_edge[lasts] = True
        if (empty & ~at_edge).any():
            if not self._sort:
                raise OutOfOrderError
            reject(
                data, pa.array(empty & ~at_edge), self._reading, "the reward is empty (for NaN, write NaN)", "reward"
            )
        self._reading.warn(
            "TODO",
            "{n} rows that open or close an episode have no reward, and are not steps",
            int((empty & at_edge).sum()),
        )

        closing = lasts[empty[lasts]]
        flags = {}
        for name in {*END_FLAGS, "success"}.intersection(data.column_names):
            source = np.arange(data.num_rows)
            said = closing[pc.is_valid(data[name].take(closing)).to_numpy()]
            source[said - 1] = said
            flags[name] = pc.or_kleene(data[name], data[name].take(source))
        kept_before = np.cumsum(~empty) - ~empty
        data = with_columns(data, flags).filter(pa.array(~empty))
        return Piece(data, kept_before[piece.starts], piece.continued, piece.unfinished)


def _steps(data: pa.Table) -> Indices:
    column = data["step"]
    return np.asarray((pc.fill_null(column, np.iinfo(np.int64).max) if column.null_count else column).to_numpy())


def _all_distinct(keys: pa.Table) -> bool:
    last = keys.columns[-1]
    if keys.num_rows < 2 or pc.all(pc.less(last[:-1], last[1:]), skip_nulls=False).as_py():
        return True
    return bool(keys.group_by(keys.column_names, use_threads=False).aggregate([]).num_rows == keys.num_rows)


def _starting_with(first: pa.Table, rest: Iterator[pa.Table]) -> Iterator[pa.Table]:
    yield first
    del first
    yield from rest

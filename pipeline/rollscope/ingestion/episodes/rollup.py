"""Rolls steps up into episodes."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.ingestion.episodes.constants import Constants
from rollscope.ingestion.episodes.pieces import Piece
from rollscope.ingestion.episodes.splitting import EPISODE
from rollscope.ingestion.episodes.step_columns import END_FLAGS, Indices, count_flagged, flagged
from rollscope.ingestion.episodes.summation import split_sums
from rollscope.ingestion.episodes.validate import IDENTITY
from rollscope.notices import Notice
from rollscope.readers.base import ROW
from rollscope.readers.columns import PAYLOAD, column_flag
from rollscope.readers.reading import Reading
from rollscope.schema.arrow import constant, decoded, take_sorted, with_columns
from rollscope.schema.tables import LABELLED

# An episode takes these from its last step.
_FROM_LAST_STEP = (ROW, "episode_key", *END_FLAGS, *IDENTITY, *LABELLED)
_NO_CONSTANTS = {"step", "reward", "success", EPISODE, *PAYLOAD, *_FROM_LAST_STEP}


@dataclass(frozen=True)
class Rolled:
    """A piece, and the episodes that end in it."""

    piece: Piece
    # The number of its first episode, and each one's length so far.
    first: int
    lengths: Indices
    episodes: pa.Table
    # The episodes' values of the source's own columns, whose names may be any.
    constants: dict[str, pa.ChunkedArray]

    @property
    def step_count(self) -> int:
        """An episode without steps has one row in the piece."""
        return len(self.piece.data) - int(np.count_nonzero(self.lengths == 0))

    @property
    def step_sizes(self) -> Indices:
        """How many rows of `steps` each episode has, for those that have any."""
        return self.piece.sizes[self.lengths > 0]

    def steps(self, first_id: int) -> pa.Table:
        """Its steps, with `episode_id` and `step`."""
        data, sizes = self.piece.data, self.piece.sizes
        added = {"episode_id": np.repeat(np.arange(len(sizes)) + (first_id + self.first), sizes)}
        if "step" not in data.column_names:
            added["step"] = np.arange(data.num_rows) - np.repeat(self.piece.ends - self.lengths, sizes)
        data = with_columns(pa.table(added), dict(zip(data.column_names, data.columns, strict=True)))
        return data if self.lengths.all() else data.filter(pa.array(np.repeat(self.lengths > 0, sizes)))

    def before(self, episode: int) -> "Rolled":
        return self._part(self.piece.before(episode), slice(0, episode))

    def starting_at(self, episode: int) -> "Rolled":
        return self._part(self.piece.starting_at(episode), slice(episode, None))

    def _part(self, piece: Piece, episodes: slice) -> "Rolled":
        constants = {name: column[episodes] for name, column in self.constants.items()}
        return Rolled(piece, self.first + episodes.start, self.lengths[episodes], self.episodes[episodes], constants)


@dataclass(frozen=True)
class _Sums:
    """A row for each episode of a piece. The first and the last may be of only a part of their episode.

    The return is `_high` + `_low`. `_success` is the last success flag, and `_ever` whether any was set.
    """

    rows: pa.Table
    constants: dict[str, pa.ChunkedArray]

    def __getitem__(self, episodes: slice) -> "_Sums":
        return _Sums(self.rows[episodes], {name: column[episodes] for name, column in self.constants.items()})


class RollUp:
    def __init__(self, reading: Reading, episodes_before: int = 0) -> None:
        self._reading = reading
        self._episodes = episodes_before
        self.constants = Constants(_NO_CONSTANTS)
        # The row so far of an episode that spans pieces.
        self._unfinished: _Sums | None = None

    def roll(self, piece: Piece) -> Rolled:
        sums = _Sums(_episode_rows(piece), self.constants.of(piece, self._reading.open_line))
        if self._unfinished is not None:
            sums = _continued(self._unfinished, sums)
        self._unfinished = sums[-1:] if piece.unfinished else None
        ended = sums[:-1] if piece.unfinished else sums

        first = self._episodes
        self._episodes += ended.rows.num_rows
        lengths = sums.rows["length"].to_numpy()
        self._tally(piece, sums.rows, lengths[: ended.rows.num_rows])
        return Rolled(piece, first, lengths, self._finished(ended.rows), ended.constants)

    def _finished(self, rows: pa.Table) -> pa.Table:
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        columns["total_reward"] = pc.add(columns.pop("_high"), columns.pop("_low"))
        columns["length_unit"] = constant("steps", rows.num_rows)
        if "_ever" in columns:
            last, ever = columns.pop("_success"), columns.pop("_ever")
            rule = self._reading.options.success_rule or self._reading.success_rule
            columns |= {"success": ever if rule == "any" else last, "success_last_step": last, "success_any_step": ever}
        if "episode_key" not in columns and "done" not in columns and any(name in columns for name in END_FLAGS):
            # The flags are what ended episodes here, so one without any is known to be unfinished.
            columns["done"] = pa.array(flagged(rows))
        return pa.table(columns)

    def _tally(self, piece: Piece, last_steps: pa.Table, lengths: Indices) -> None:
        tally_lengths(self._reading, lengths)
        early_flags = count_flagged(piece.data) - count_flagged(last_steps)
        message = "{n} steps have an end flag before their episode's last step, which alone counts"
        self._reading.warn("early-end-flags", message, early_flags)


def tally_lengths(reading: Reading, lengths: Indices) -> None:
    reading.tallies.update(
        rolled_episodes=len(lengths),
        one_step_episodes=int(np.count_nonzero(lengths == 1)),
        longer_episodes=int(np.count_nonzero(lengths > 1)),
    )


def one_step_notice(reading: Reading) -> Notice | None:
    """What the tallies of a whole source say: rows that each end an episode are probably episodes, not steps."""
    tallies, name = reading.tallies, reading.column_names.get("reward")
    if name and tallies["rolled_episodes"] > 1 and tallies["one_step_episodes"] and not tallies["longer_episodes"]:
        message = f"every episode has one step; if each row is an episode, pass {column_flag('total_reward', name)}"
        return Notice("one-step-episodes", message)
    return None


def _episode_rows(piece: Piece) -> pa.Table:
    data, starts, lasts = piece.data, piece.starts, piece.ends - 1
    names = set(data.column_names)
    columns = {name: take_sorted(data[name], lasts) for name in _FROM_LAST_STEP if name in names}
    for name in (*IDENTITY, *LABELLED):
        if name in names and 0 < data[name].null_count < data.num_rows:
            columns[name] = _last_given(decoded(data[name]), starts)

    lengths = piece.sizes
    is_unknown = np.ones(len(starts), bool)
    high = low = np.zeros(len(starts))
    if "reward" in names:
        is_unknown = pc.is_null(take_sorted(data["reward"], starts)).to_numpy()
        high, low = split_sums(data["reward"].combine_chunks().to_numpy(zero_copy_only=False), starts)
    if "step" in names:
        columns["first_step"] = take_sorted(data["step"], starts)
        columns["last_step"] = take_sorted(data["step"], lasts)
        has_no_steps = pc.is_null(columns["first_step"]).to_numpy()
        lengths, high, low = (np.where(has_no_steps, 0, values) for values in (lengths, high, low))
        is_unknown &= ~has_no_steps
    columns["length"] = pa.array(lengths)
    columns["_high"] = pa.array(high, mask=is_unknown)
    columns["_low"] = pa.array(low, mask=is_unknown)

    if "success" in names:
        columns["_success"] = _last_given(data["success"], starts)
        ever = np.logical_or.reduceat(pc.fill_null(data["success"], False).to_numpy(), starts)
        columns["_ever"] = pa.array(ever, mask=pc.is_null(columns["_success"]).to_numpy())
    return pa.table(columns)


def _continued(before: _Sums, sums: _Sums) -> _Sums:
    """`sums`, with the earlier part of its first episode added in."""
    rows = pa.concat_tables([_joined(before.rows, sums.rows[:1]), sums.rows[1:]])
    constants = dict(sums.constants)
    for name, column in sums.constants.items():
        if not column[:1].equals(before.constants[name]):
            constants[name] = pa.chunked_array([pa.nulls(1, column.type), *column[1:].chunks], column.type)
    return replace(sums, rows=rows, constants=constants)


def _joined(before: pa.Table, after: pa.Table) -> pa.Table:
    """One row from the rows of an episode's two parts."""
    columns = {"length": pc.add(before["length"], after["length"])}
    if before["_high"].null_count or after["_high"].null_count:
        columns["_high"] = columns["_low"] = pa.nulls(1, pa.float64())
    else:
        terms = np.array([row[name][0].as_py() for row in (before, after) for name in ("_high", "_low")])
        columns["_high"], columns["_low"] = split_sums(terms, np.zeros(1, np.int64))
    for name in after.column_names:
        if name == "first_step":
            columns[name] = before[name]
        elif name in ("_success", *IDENTITY, *LABELLED):
            columns[name] = pc.coalesce(after[name], before[name])
        elif name == "_ever":
            columns[name] = pc.coalesce(pc.or_(after[name], before[name]), after[name], before[name])
    return with_columns(after, columns)


def _last_given(column: pa.ChunkedArray, starts: Indices) -> pa.ChunkedArray:
    """Each episode's last value that is not null."""
    positions = np.where(pc.is_valid(column).to_numpy(), np.arange(len(column)), -1)
    last = np.maximum.reduceat(positions, starts)
    return column.take(pa.array(last, mask=last < 0))

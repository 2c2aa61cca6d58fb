"""Rolls steps up into episodes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.ingestion.episodes_of_steps import EPISODE, Piece
from rollscope.ingestion.step_columns import END_FLAGS, Indices, count_flagged, flagged, run_starts
from rollscope.ingestion.summation import split_sums
from rollscope.ingestion.validate import IDENTITY
from rollscope.readers.base import ROW
from rollscope.readers.columns import PAYLOAD
from rollscope.readers.reading import Reading
from rollscope.schema.arrow import constant, decoded, is_text, take_sorted, with_columns
from rollscope.schema.tables import LABELLED

# What is needed of an episode to tell whether another file continues it.
FRAGMENT_COLUMNS = (*IDENTITY, "episode_key", "first_step", "last_step", "length", "done")
# An episode takes these from its last step.
_FROM_LAST_STEP = (ROW, "episode_key", *END_FLAGS, *IDENTITY, *LABELLED)
_NOT_FOR_EPISODES = {"step", "reward", "success", EPISODE, *PAYLOAD, *_FROM_LAST_STEP}


@dataclass(frozen=True)
class Rolled:
    """A piece, and the episodes that end in it."""

    piece: Piece
    # The number of its first episode, and each one's length so far.
    first: int
    lengths: Indices
    episodes: pa.Table

    @property
    def step_count(self) -> int:
        return len(self.piece.data) - int(np.count_nonzero(self.lengths == 0))

    def steps(self, first_id: int) -> pa.Table:
        """Its steps, with `episode_id` and `step`."""
        data, ends = self.piece.data, self.piece.ends
        rows = ends - self.piece.starts
        added = {"episode_id": np.repeat(np.arange(len(rows)) + (first_id + self.first), rows)}
        if "step" not in data.column_names:
            added["step"] = np.arange(data.num_rows) - np.repeat(ends - self.lengths, rows)
        data = with_columns(pa.table(added), dict(zip(data.column_names, data.columns, strict=True)))
        return data if self.lengths.all() else data.filter(pa.array(np.repeat(self.lengths > 0, rows)))


class RollUp:
    def __init__(self, reading: Reading, episodes_before: int = 0) -> None:
        self._reading = reading
        self._episodes = episodes_before
        self._constants: list[str] | None = None
        # The row so far of an episode that spans pieces.
        self._open: pa.Table | None = None
        self._longest = 0

    def roll(self, piece: Piece) -> Rolled:
        rows = self._episode_rows(piece)
        if self._open is not None:
            rows = pa.concat_tables([self._joined(self._open, rows.slice(0, 1)), rows.slice(1)])
        self._open = rows.slice(rows.num_rows - 1) if piece.unfinished else None
        episodes = rows.slice(0, rows.num_rows - piece.unfinished)

        first = self._episodes
        self._episodes += episodes.num_rows
        lengths = rows["length"].to_numpy()
        self._longest = max(self._longest, int(lengths.max()))
        self._count_early_flags(piece, rows)
        return Rolled(piece, first, lengths, self._finished(episodes))

    def close(self) -> None:
        """Warn of what only the whole source shows."""
        if self._episodes > 1 and self._longest == 1 and (name := self._reading.column_names.get("reward")):
            self._reading.warn(
                "TODO", f"every episode has one step; if each row is an episode, pass --column total_reward={name}"
            )

    def _episode_rows(self, piece: Piece) -> pa.Table:
        data, starts, lasts = piece.data, piece.starts, piece.ends - 1
        names = set(data.column_names)
        columns = {name: take_sorted(data[name], lasts) for name in _FROM_LAST_STEP if name in names}
        for name in (*IDENTITY, *LABELLED):
            if name in names and 0 < data[name].null_count < data.num_rows:
                columns[name] = _last_given(decoded(data[name]), starts)
        lengths = piece.ends - starts

        unknown = np.ones(len(starts), bool)
        high = low = np.zeros(len(starts))
        if "reward" in names:
            unknown = pc.is_null(take_sorted(data["reward"], starts)).to_numpy()
            high, low = split_sums(data["reward"].combine_chunks().to_numpy(zero_copy_only=False), starts)
        if "step" in names:
            columns |= {"first_step": take_sorted(data["step"], starts), "last_step": take_sorted(data["step"], lasts)}
            stepless = pc.is_null(columns["first_step"]).to_numpy()
            lengths, high, low = (np.where(stepless, 0, values) for values in (lengths, high, low))
            unknown &= ~stepless
        columns |= {
            "length": pa.array(lengths),
            "_high": pa.array(high, mask=unknown),
            "_low": pa.array(low, mask=unknown),
        }

        if "success" in names:
            columns["_success"] = _last_given(data["success"], starts)
            ever = np.logical_or.reduceat(pc.fill_null(data["success"], False).to_numpy(), starts)
            columns["_ever"] = pa.array(ever, mask=pc.is_null(columns["_success"]).to_numpy())
        return pa.table(columns | self._constant_columns(piece))

    def _constant_columns(self, piece: Piece) -> dict[str, pa.ChunkedArray]:
        """Other columns that hold one value per episode, such as a learning rate, so that --by can use them.

        The first piece decides which columns these are. An episode in which one varies after all gets NULL.
        """
        names = self._constants
        if names is None:
            names = [f.name for f in piece.data.schema if f.name not in _NOT_FOR_EPISODES and _is_scalar(f.type)]
            sample = piece.data.slice(0, 4096)
            names = [name for name in names if np.isin(run_starts(decoded(sample[name])), piece.starts).all()]
        columns = {}
        for name in names:
            column = decoded(piece.data[name])
            changes = run_starts(column)
            episode = np.searchsorted(piece.starts, changes, "right") - 1
            varies = np.zeros(len(piece.starts), bool)
            varies[episode[piece.starts[episode] != changes]] = True
            if self._constants is not None or not varies.any():
                columns[f"={name}"] = column.take(pa.array(piece.starts, mask=varies))
        self._constants = [name[1:] for name in columns]
        return columns

    def _joined(self, before: pa.Table, after: pa.Table) -> pa.Table:
        """One row from the rows of an episode's two parts."""
        columns = {"length": pc.add(before["length"], after["length"])}
        if before["_high"].null_count or after["_high"].null_count:
            columns |= dict.fromkeys(("_high", "_low"), pa.nulls(1, pa.float64()))
        else:
            parts = np.array([row[name][0].as_py() for row in (before, after) for name in ("_high", "_low")])
            columns |= dict(zip(("_high", "_low"), split_sums(parts, np.zeros(1, np.int64)), strict=True))
        for name in after.column_names:
            if name == "first_step":
                columns[name] = before[name]
            elif name in ("_success", *IDENTITY, *LABELLED):
                columns[name] = pc.coalesce(after[name], before[name])
            elif name == "_ever":
                columns[name] = pc.coalesce(pc.or_(after[name], before[name]), after[name], before[name])
            elif name.startswith("=") and not after[name].equals(before[name]):
                columns[name] = pa.nulls(1, after[name].type)
        return with_columns(after, columns)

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

    def _count_early_flags(self, piece: Piece, last_steps: pa.Table) -> None:
        early = count_flagged(piece.data) - count_flagged(last_steps)
        self._reading.warn(
            "TODO", "{n} steps have an end flag before their episode's last step, which alone counts", early
        )


def _last_given(column: pa.ChunkedArray, starts: Indices) -> pa.ChunkedArray:
    """Each episode's last value that is not null."""
    last = np.maximum.reduceat(np.where(pc.is_valid(column).to_numpy(), np.arange(len(column)), -1), starts)
    return column.take(pa.array(last, mask=last < 0))


def _is_scalar(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return _is_scalar(kind.value_type)
    tests = (pa.types.is_boolean, pa.types.is_integer, pa.types.is_float32, pa.types.is_float64, pa.types.is_timestamp)
    return is_text(kind) or any(test(kind) for test in tests)

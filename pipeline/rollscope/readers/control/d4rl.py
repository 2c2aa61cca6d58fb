"""Flat HDF5 files in D4RL's style, and d3rlpy's variant: arrays with a row per step, and flags where episodes end."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rollscope.errors import listing
from rollscope.readers.base import Batch, Batches, NoOptions
from rollscope.readers.columns import PAYLOAD, candidates, chosen_roles
from rollscope.readers.control import hdf5
from rollscope.readers.control.arrays import Array, nested, to_column
from rollscope.readers.control.roles import SUCCESS_IN_INFOS, column_paths, role_paths
from rollscope.readers.control.step_arrays import batch_bytes, open_columns, slices, with_steps
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.values import convert
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_FLAGS = ("terminated", "truncated", "done")
_ROLES = ("reward", *_FLAGS, "success", "episode_key", *PAYLOAD)
_D3RLPY_ENDS = "episode_terminals"
# These describe the file, or the policy that filled it, and not its steps.
_ABOUT_THE_FILE = ("metadata", "version", "discrete_action")


name = "d4rl"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    if not (names := hdf5.outline(probe)):
        return names is None
    roles = {role for role in _ROLES if candidates(role, names)}
    roles |= {role for role, name in chosen_roles(probe.options.columns).items() if name in names}
    return len(roles) > 1 and ("reward" in roles or ("action" in roles and not roles.isdisjoint(_FLAGS)))


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    with hdf5.opened(reading.path) as root:
        names = [name for name in root.names() if name not in _ABOUT_THE_FILE]
        roles = role_paths(_defaults(names, reading), names, root.has, reading)
        datasets = open_columns(root, column_paths(roles, names, reading), roles, reading)
        counter = next((datasets[role,] for role in ("reward", *_FLAGS) if (role,) in datasets), None)
        if counter is None or (steps := counter.rows) is None:
            raise reading.error("it has no array of rewards with a row per step. Pass --column reward=NAME.")
        episodes = None if "episode_key" in roles else _Episodes.of(roles, roles.get("done") == _D3RLPY_ENDS, reading)
        for _, arrays in slices(with_steps(datasets, steps, "the file", reading), steps, batch_bytes(reading)):
            columns = nested({key: to_column(values) for key, values in arrays.items()})
            yield Batch("steps", pa.table(episodes.marked(columns) if episodes else columns))
        if episodes and steps and not episodes.ended:
            reading.warn(
                "TODO", "no row ends an episode, so the file is one episode; if it has a time limit, pass --max-steps"
            )


def _defaults(names: list[str], reading: Reading) -> dict[str, list[str]]:
    defaults = {role: candidates(role, names) for role in _ROLES}
    if _D3RLPY_ENDS in names:
        defaults["done"] = [_D3RLPY_ENDS]
    for role, found in defaults.items():
        if len(found) > 1 and role not in (*PAYLOAD, *chosen_roles(reading.options.columns)):
            raise reading.error(
                f"the {role} could be in {listing(found)}. Say which, as in --column {role}={found[0]}."
            )
    defaults["success"] += SUCCESS_IN_INFOS
    return defaults


@dataclass
class _Episodes:
    """Numbers the episodes and their steps, from one batch to the next."""

    reading: Reading
    # The flags that end an episode.
    flags: list[str]
    limit: int | None
    is_d3rlpy: bool
    ended: int = 0
    _since_flag: int = 0
    _after_terminal: bool = False

    @classmethod
    def of(cls, roles: Collection[str], is_d3rlpy: bool, reading: Reading) -> "_Episodes":
        limit = reading.options.reader_options.get("max_steps")
        if limit is not None and limit < 1:
            raise reading.error("--max-steps must be at least 1.")
        if limit and (is_d3rlpy or "truncated" in roles):
            reading.warn("TODO", "the file marks its own time limits, so --max-steps was not used")
            limit = None
        flags = ["done"] if is_d3rlpy else [flag for flag in _FLAGS if flag in roles]
        if reading.options.reader_options.get("split_on") == "timeouts" and not is_d3rlpy:
            flags = [flag for flag in flags if flag == "truncated"]
            if not (flags or limit):
                raise reading.error("it has no 'timeouts' for --split-on timeouts. Pass --max-steps as well.")
        return cls(reading, flags, limit, is_d3rlpy)

    def marked(self, columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
        rows = np.arange(len(next(iter(columns.values()))))
        flags = {name: _is_set(columns[name]) for name in _FLAGS if name in columns}
        ends = np.zeros(len(rows), bool)
        for name in self.flags:
            ends |= flags[name]
        starts = np.maximum.accumulate(np.append(-self._since_flag, np.where(ends, rows + 1, -self._since_flag)))
        steps, self._since_flag = rows - starts[:-1], len(rows) - int(starts[-1])

        added = {}
        if self.limit:
            steps %= self.limit
            added["truncated"] = steps == self.limit - 1
            ends |= added["truncated"]
        if self.is_d3rlpy and "terminated" in flags and "truncated" not in flags:
            added["truncated"] = ends & ~flags["terminated"]
        if "terminated" in self.flags:
            self._count_repeats(flags["terminated"])
        # Without it, an episode that the end of the file cuts off could not be told from one that timed out.
        if self.flags and "done" not in flags and not {"terminated", "truncated"} <= {*flags, *added}:
            added["done"] = ends
        keys = self.ended + np.cumsum(ends) - ends
        self.ended += int(ends.sum())
        own = {"episode_key": keys, "step": steps}
        return {name: pa.array(v) for name, v in own.items()} | columns | {n: pa.array(v) for n, v in added.items()}

    def _count_repeats(self, terminals: Array) -> None:
        repeats = terminals & np.append(self._after_terminal, terminals[:-1])
        self._after_terminal = bool(terminals[-1])
        self.reading.warn(
            "TODO",
            "{n} terminal rows follow another, and so are episodes of one step; "
            "if they mark being at the goal, as in AntMaze, pass --split-on timeouts",
            int(repeats.sum()),
        )


def _is_set(column: pa.Array) -> Array:
    """A value that is no flag counts as false here. Ingest then refuses its row."""
    return np.asarray(convert(pa.chunked_array([column]), pa.bool_()).values.fill_null(False).to_numpy())

"""The columns of each stored table, as DuckDB types. The views in sql/ say what they mean.

A file may lack any of its table's columns, which then read as NULL, so adding a column or a table needs no migration.
"""

from dataclasses import dataclass
from typing import Literal

# episode_id = source_id * IDS_PER_SOURCE + the episode's position in its source. Workers can then number episodes
# without talking to each other, and an id survives the growth of its file.
IDS_PER_SOURCE = 1_000_000_000

_OF_SOURCE = {"run": "VARCHAR", "source": "VARCHAR", "source_id": "BIGINT"}
_OF_PROCESS = _OF_SOURCE | {"host": "VARCHAR", "pid": "BIGINT", "rank": "BIGINT"}
_INTERVAL = {"start_ns": "BIGINT", "end_ns": "BIGINT"}


@dataclass(frozen=True)
class TableSpec:
    """The one declaration of a stored table."""

    name: str
    # What each of its rows belongs to, and is replaced with.
    parent: Literal["run", "source", "episode"]
    columns: dict[str, str]
    # Ingest makes it itself, and no reader gives its rows.
    is_derived: bool = False


_DECLARED = (
    # ingestion/records.py describes the columns that the view leaves out.
    TableSpec(
        "sources",
        "run",
        {
            "run": "VARCHAR",
            "source": "VARCHAR",
            "found_as": "VARCHAR",
            "source_id": "BIGINT",
            "reader": "VARCHAR",
            "paths": "VARCHAR[]",
            "fingerprint": "VARCHAR",
            "sample": "VARCHAR",
            "settings": "VARCHAR",
            "labels": "VARCHAR[]",
            "bytes": "BIGINT",
            "modified": "TIMESTAMP",
            "rows": "BIGINT",
            "episodes": "BIGINT",
            "skipped_rows": "BIGINT",
            "is_partial": "BOOLEAN",
            "reward_sum": "DOUBLE",
            "warnings": "VARCHAR[]",
            "family": "VARCHAR",
            "framework": "VARCHAR",
            "names": "VARCHAR[]",
            "splits": "VARCHAR[]",
            "length_units": "VARCHAR[]",
            "has_outcomes": "BOOLEAN",
            "files_stamp": "VARCHAR",
            "basis": "VARCHAR",
            "sidecars": "VARCHAR[]",
            "continuation": "VARCHAR",
            "tables": "VARCHAR[]",
            "notice_codes": "VARCHAR[]",
            "notice_severities": "VARCHAR[]",
            "label_values": "VARCHAR[]",
            "decision": "VARCHAR",
            "evidence": "VARCHAR",
        },
        is_derived=True,
    ),
    TableSpec(
        "episodes",
        "source",
        {
            "run": "VARCHAR",
            "source": "VARCHAR",
            "episode_id": "BIGINT",
            "episode_key": "VARCHAR",
            "env": "VARCHAR",
            "policy": "VARCHAR",
            "seed": "UBIGINT",
            "split": "VARCHAR",
            "iteration": "BIGINT",
            "group_id": "VARCHAR",
            "prompt_id": "VARCHAR",
            "length": "BIGINT",
            "length_unit": "VARCHAR",
            "total_reward": "DOUBLE",
            "terminated": "BOOLEAN",
            "truncated": "BOOLEAN",
            "done": "BOOLEAN",
            "success": "BOOLEAN",
            "first_step": "BIGINT",
            "last_step": "BIGINT",
            "task": "VARCHAR",
            "micro_batch": "VARCHAR",
        },
    ),
    TableSpec(
        "steps",
        "episode",
        {
            "run": "VARCHAR",
            "episode_id": "BIGINT",
            "step": "BIGINT",
            "reward": "DOUBLE",
            "terminated": "BOOLEAN",
            "truncated": "BOOLEAN",
        },
    ),
    # What ingest saw in an episode's observations and actions. An enormous episode has a row for each stretch of it.
    # ingestion/inspection has a module for each group of columns. Those of a check that could not be made are NULL.
    TableSpec(
        "inspections",
        "episode",
        {
            "episode_id": "BIGINT",
            "steps": "BIGINT",
            # A digest of the names of its arrays of floats. The next five mean nothing if all is finite.
            "layout": "UBIGINT",
            "bad_steps": "BIGINT",
            "first_bad_step": "BIGINT",
            "first_blank_step": "BIGINT",
            "bad_arrays": "VARCHAR[]",
            "blank_elements": "VARCHAR[]",
            # Of all its observations and actions, of its first observation, and of its last.
            "digest": "UBIGINT",
            "first_digest": "UBIGINT",
            "last_digest": "UBIGINT",
            "has_rich_observations": "BOOLEAN",
            "has_continuous_actions": "BOOLEAN",
            "outside_steps": "BIGINT",
            "first_outside_step": "BIGINT",
            # Some action lies outside a discrete space.
            "has_invalid_choice": "BOOLEAN",
            # How far outside its space the farthest action lies, its value, and its bounds.
            "excess": "DOUBLE",
            "farthest": "DOUBLE",
            "low": "DOUBLE",
            "high": "DOUBLE",
            "moves": "DOUBLE[]",
        },
        is_derived=True,
    ),
    # How many responses of a group have each reward and flag.
    TableSpec(
        "outcomes",
        "source",
        {
            "run": "VARCHAR",
            "source_id": "BIGINT",
            "env": "VARCHAR",
            "policy": "VARCHAR",
            "seed": "UBIGINT",
            "split": "VARCHAR",
            "iteration": "BIGINT",
            "group_id": "VARCHAR",
            "total_reward": "DOUBLE",
            "success": "BOOLEAN",
            "times": "BIGINT",
        },
        is_derived=True,
    ),
    # A conversation is kept in lists, so that each text is stored once and every view of it streams without a join.
    TableSpec(
        "texts",
        "episode",
        {
            "episode_id": "BIGINT",
            "prompt": "VARCHAR",
            # NULL if the lists hold it.
            "response": "VARCHAR",
            "extras": "VARCHAR",
            # The JSON that a response was written as, with \x01N\x01 in place of the content of message N.
            # Or its plain text, with \x01cN\x01 for that content, and \x01aN\x01 for the arguments of call N.
            "response_frame": "VARCHAR",
            # How many of the messages are the prompt. This and the lists are NULL for a plain prompt and response.
            "prompt_length": "BIGINT",
            # An item for each message.
            "roles": "VARCHAR[]",
            "contents": "VARCHAR[]",
            "reasonings": "VARCHAR[]",
            "turn_numbers": "BIGINT[]",
            "are_generated": "BOOLEAN[]",
            # The error flag of a tool's message whose call is not on record. That of any other is with its call.
            "stray_failures": "BOOLEAN[]",
            # An item for each call, whoever made it. The positions, from 0, are those of its message and its answer.
            "call_ids": "VARCHAR[]",
            "tools": "VARCHAR[]",
            "arguments": "VARCHAR[]",
            "problems": "VARCHAR[]",
            "call_positions": "BIGINT[]",
            "answer_positions": "BIGINT[]",
            "failures": "BOOLEAN[]",
        },
    ),
    # How often the policy called each tool in an episode. `flagged` counts the calls that say whether they failed.
    TableSpec(
        "tool_uses",
        "episode",
        {
            "episode_id": "BIGINT",
            "tool": "VARCHAR",
            "calls": "BIGINT",
            "answered": "BIGINT",
            "broken": "BIGINT",
            "flagged": "BIGINT",
            "errors": "BIGINT",
        },
        is_derived=True,
    ),
    TableSpec(
        "reward_parts", "episode", {"episode_id": "BIGINT", "part": "VARCHAR", "value": "DOUBLE", "weight": "DOUBLE"}
    ),
    TableSpec("spans", "source", _OF_PROCESS | {"tid": "BIGINT", "kind": "VARCHAR", "name": "VARCHAR"} | _INTERVAL),
    TableSpec(
        "captures",
        "source",
        _OF_PROCESS | {"name": "VARCHAR", "iteration": "BIGINT"} | _INTERVAL | {"has_device": "BOOLEAN"},
    ),
    TableSpec(
        "device_spans", "source", _OF_SOURCE | {"pid": "BIGINT", "device": "BIGINT", "kind": "VARCHAR"} | _INTERVAL
    ),
    # What verl's and MindSpeed-RL's own logs hold, with one value for each iteration and name.
    TableSpec(
        "trainer_metrics",
        "source",
        _OF_SOURCE | {"iteration": "BIGINT", "name": "VARCHAR", "value": "DOUBLE", "series_id": "BIGINT"},
    ),
    # What any other logger holds. readers/scalars/batches.py describes the columns of these three tables.
    TableSpec(
        "scalars",
        "source",
        {
            "source_id": "BIGINT",
            "series_id": "BIGINT",
            "log": "VARCHAR",
            "iteration": "BIGINT",
            "name": "VARCHAR",
            "value": "DOUBLE",
            "wall_time": "DOUBLE",
            "elapsed_s": "DOUBLE",
        },
    ),
    TableSpec("params", "source", {"source_id": "BIGINT", "log": "VARCHAR", "name": "VARCHAR", "value": "VARCHAR"}),
    TableSpec(
        "logs",
        "source",
        {
            "source_id": "BIGINT",
            "log": "VARCHAR",
            "job": "VARCHAR",
            "title": "VARCHAR",
            "folder": "VARCHAR",
            "status": "VARCHAR",
            "resumes_at": "BIGINT",
        },
    ),
    # A source's Gymnasium spaces and specs, each in the JSON that Minari uses.
    TableSpec(
        "spaces",
        "source",
        {
            "source_id": "BIGINT",
            "observation_space": "VARCHAR",
            "action_space": "VARCHAR",
            "env_spec": "VARCHAR",
            "eval_env_spec": "VARCHAR",
        },
    ),
    # What a writer says about its own source, such as a dataset's number of episodes. See readers/stated.py.
    TableSpec("stated", "source", {"source_id": "BIGINT", "place": "VARCHAR", "figure": "VARCHAR", "value": "DOUBLE"}),
    # A series is the values of one name, from one start or restart of one log. A row sums up some of them.
    TableSpec(
        "series",
        "source",
        {
            "source_id": "BIGINT",
            "series_id": "BIGINT",
            "log": "VARCHAR",
            "attempt": "BIGINT",
            "name": "VARCHAR",
            "points": "BIGINT",
            "first_iteration": "BIGINT",
            "last_iteration": "BIGINT",
            "first_time": "DOUBLE",
            "last_time": "DOUBLE",
            "first_elapsed_s": "DOUBLE",
            "last_elapsed_s": "DOUBLE",
            "head_iterations": "BIGINT[]",
            "head_values": "DOUBLE[]",
            "last_value": "DOUBLE",
        },
        is_derived=True,
    ),
    # These three say how a run's sources make up its trials. Each commit to the run makes them anew.
    TableSpec(
        "trials",
        "run",
        {
            "run": "VARCHAR",
            "source_id": "BIGINT",
            "trial": "VARCHAR",
            "first_iteration": "BIGINT",
            "last_iteration": "BIGINT",
            "wall_s": "DOUBLE",
            "status": "VARCHAR",
            "restarts": "BIGINT",
            "family": "VARCHAR",
            "seed": "UBIGINT",
            "seed_in_name": "UBIGINT",
        },
        is_derived=True,
    ),
    TableSpec(
        "trial_sources",
        "run",
        {
            "run": "VARCHAR",
            "source_id": "BIGINT",
            "log": "VARCHAR",
            "trial": "VARCHAR",
            "precedence": "BIGINT",
            # For an SB3 monitor: it watched an evaluation env; the ids of its episodes that an evaluations.npz has too.
            "is_evaluation": "BOOLEAN",
            "repeated_episodes": "BIGINT[]",
        },
        is_derived=True,
    ),
    TableSpec(
        "trial_series",
        "run",
        {
            **_OF_SOURCE,
            "series_id": "BIGINT",
            "trial": "VARCHAR",
            "name": "VARCHAR",
            "from_iteration": "BIGINT",
            "to_iteration": "BIGINT",
            "points": "BIGINT",
            "time_zero": "DOUBLE",
            "elapsed_before_s": "DOUBLE",
        },
        is_derived=True,
    ),
)
SPECS = {spec.name: spec for spec in _DECLARED}
TABLES = {spec.name: spec.columns for spec in _DECLARED}
TRIAL_TABLES = ("trials", "trial_sources", "trial_series")
# Tables whose files may have more columns than are declared: labels, and a source's own.
WITH_EXTRAS = ("episodes", "trials")
READER_TABLES = [spec.name for spec in _DECLARED if not spec.is_derived]

# Columns that `episodes` always has, but that are not reserved: a source's own column of such a name takes their place.
OF_CONVERSATIONS = {"turns": "BIGINT", "tool_calls": "BIGINT", "tool_errors": "BIGINT", "stop_reason": "VARCHAR"}

# Columns of `episodes` that the MSTX join adds.
JOINED = ("framework", "algorithm", "backend", "role", "micro_batch_type")

# Columns of `episodes` that a label may fill.
LABELLED = ("env", "policy", "seed", "split", "iteration", "task", "micro_batch", "group_id", "prompt_id")

# Columns of `episodes` that tell one group of responses from another in the same trial.
GROUP_KEYS = ("run", "split", "iteration", "env", "policy", "seed", "group_id")
OUTCOME_KEYS = (*GROUP_KEYS, "total_reward", "success")

RESERVED = frozenset(TABLES["episodes"]) | frozenset(JOINED)


def id_column(table: str) -> str:
    """The column that ties a row to its source."""
    return "episode_id" if "episode_id" in TABLES[table] else "source_id"


def common_type(first: str, second: str) -> str:
    """The type under which two files' columns of one name are read together."""
    if first == second:
        return first
    if {first, second} <= {"BOOLEAN", "BIGINT"}:
        return "BIGINT"
    return "DOUBLE" if {first, second} <= {"BOOLEAN", "BIGINT", "DOUBLE"} else "VARCHAR"

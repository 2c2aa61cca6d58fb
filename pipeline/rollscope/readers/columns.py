"""Which of a table's columns is the reward, the episode id and so on, and whether its rows are steps or episodes."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from rollscope.errors import InputError, UsageError, did_you_mean, listing
from rollscope.readers import column_hints

# Each role's names, in tiers. The first tier with a match decides, and two matches in it are refused.
ALIASES = {
    "reward": [["reward", "rewards", "rew", "rews", "r", "step_reward", "next_reward"]],
    "total_reward": [
        [
            "total_reward",
            "return",
            "returns",
            "episode_return",
            "episode_returns",
            "episode_reward",
            "episode_rewards",
            "ep_return",
            "ep_reward",
            "ep_rew",
            "episodic_return",
            "total_return",
        ],
        ["score"],
    ],
    "length": [
        ["length", "episode_length", "episode_len", "ep_length", "ep_len", "episodic_length", "episode_steps"],
        ["l", "n_steps", "num_steps", "steps"],
    ],
    "length_unit": [["length_unit"]],
    "episode_key": [
        ["episode_id"],
        ["episode_key"],
        [
            "episode",
            "episode_index",
            "episode_idx",
            "episode_number",
            "episode_num",
            "ep",
            "ep_id",
            "eps_id",
            "mdp_id",
            "traj_id",
            "trajectory_id",
        ],
        ["episode_no", "episode_nr", "i_episode", "ep_num", "ep_idx", "ep_index"],
    ],
    "step": [
        ["step"],
        [
            "step_index",
            "step_idx",
            "step_id",
            "timestep",
            "time_step",
            "episode_step",
            "frame_index",
            "transition_number",
            "sequence_number",
        ],
        ["t"],
    ],
    "terminated": [
        ["terminated"],
        ["terminateds", "termination", "terminations", "terminal", "terminals", "is_terminal", "is_terminated"],
    ],
    "truncated": [
        ["truncated"],
        [
            "truncateds",
            "truncation",
            "truncations",
            "timeout",
            "timeouts",
            "is_truncated",
            "next_truncated",
            "timelimit_truncated",
        ],
    ],
    "done": [["done"], ["dones", "is_done", "next_done"]],
    "success": [
        ["success"],
        ["is_success", "successes", "next_success"],
        ["info_success", "info_is_success", "infos_success", "infos_is_success"],
    ],
    "env": [["env"], ["env_name", "environment"], ["env_id"]],
    "env_index": [["env_index", "env_idx"], ["worker", "worker_id", "worker_index"]],
    "agent_id": [["agent_id", "agent_index"]],
    "policy": [["policy"], ["policy_id", "policy_name", "module_id"]],
    "seed": [["seed"]],
    "split": [["split"]],
    "iteration": [["iteration"], ["iter"]],
    "task": [["task"], ["task_name"]],
    "micro_batch": [["micro_batch"], ["microbatch", "micro_batch_name"]],
    "group_id": [["group_id"]],
    "prompt_id": [["prompt_id"]],
    "source_run": [["run"], ["run_id", "run_name"]],
    "observation": [["observation"], ["observations", "obs"], ["state", "states"]],
    "action": [["action"], ["actions", "act"]],
    "next_observation": [
        ["next_observation"],
        ["next_observations", "next_obs", "new_obs"],
        ["next_state", "next_states"],
    ],
}
END_FLAGS = ("terminated", "truncated", "done")
# The roles that tell one episode from another, with its id.
IDENTITY = ("source_run", "env", "policy", "seed", "split", "env_index", "agent_id")
PAYLOAD = ("observation", "action", "next_observation")
_ONLY_FOR = {"steps": {"reward", "step", *PAYLOAD}, "episodes": {"total_reward", "length", "length_unit"}}
_SYNONYMS = {"episode_id": "episode_key", "episode": "episode_key", "run": "source_run"}
RUNNING_TOTAL = "A running total cannot be read: log each step's own reward, or one row for each episode."
# Too common to mark a file as RL data by themselves.
_WEAK = ("r", "score")


@dataclass(frozen=True)
class ColumnMap:
    table: str
    roles: dict[str, str]
    # The rows are taken for episodes only because they name items, as `task_id` does.
    rests_on_items: bool = False
    # The columns that have a role, and stay under their own names too.
    also_kept: tuple[str, ...] = ()


@lru_cache(maxsize=4096)
def normal(name: str) -> str:
    """'Episode ID', 'episodeId' and 'episode.id' are all 'episode_id'."""
    with_breaks = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID$)", "_", name)
    return re.sub(r"[\W_]+", "_", with_breaks).strip("_").lower()


def chosen_roles(columns: Mapping[str, str]) -> dict[str, str]:
    """The user's --column choices, by role. An empty name means that no column has the role."""
    roles = {_SYNONYMS.get(role, role): name for role, name in columns.items()}
    for role in roles:
        if role not in ALIASES:
            raise UsageError(
                f"--column {role}=...: there is no such role. {did_you_mean(role, [*ALIASES, *_SYNONYMS])}"
            )
    return roles


def candidates(role: str, names: Iterable[str]) -> list[str]:
    """The names in the first tier that has any."""
    return list(_candidates(role, tuple(names)))


@lru_cache(maxsize=1024)
def _candidates(role: str, names: tuple[str, ...]) -> list[str]:
    """Thousands of small files have the same columns, and each asks about every role."""
    for tier in ALIASES[role]:
        if matches := [name for name in names if normal(name) in tier]:
            return matches
    return []


def hinted(hint: re.Pattern[str], names: Iterable[str]) -> list[str]:
    """The names that fit one of `column_hints`."""
    return [name for name in names if hint.fullmatch(normal(name))]


def hinted_returns(names: Sequence[str]) -> list[str]:
    """The likeliest of the names, such as `train_return`, that are a return only if no column has a surer name."""
    for hint in column_hints.RETURNS:
        if matches := hinted(hint, names):
            return matches
    return []


def column_flag(role: str, name: str) -> str:
    """The option that gives a column a role, as it can be typed in a shell."""
    return "--column " + shlex.quote(f"{role}={name}")


def role_count(names: Sequence[str], columns: Mapping[str, str]) -> int:
    """How many columns have a role, or 0 if these cannot be the columns of a step or episode table."""
    return _role_count(tuple(names), tuple(columns.items()))


@lru_cache(maxsize=256)
def _role_count(names: tuple[str, ...], columns: tuple[tuple[str, str], ...]) -> int:
    chosen = {role: name for role, name in chosen_roles(dict(columns)).items() if _find(name, names)}
    found = {role: candidates(role, names) for role in ALIASES}
    if {"episodes", "mean_reward", "best_reward"} <= set(names) and not chosen:
        return 0  # One of our own reports, written beside the logs.
    roles = {role for role, matches in found.items() if matches} | chosen.keys()
    rewards = found["reward"] + found["total_reward"]
    has_chosen_reward = bool(chosen.keys() & {"reward", "total_reward"})
    has_clear_reward = any(normal(name) not in _WEAK for name in rewards)
    has_likely_reward = bool(rewards) and (len(roles) > 1 or bool(columns))
    has_trajectories = "episode_key" in roles and bool(roles & set(PAYLOAD) or _reward_like(names))
    if has_chosen_reward or has_clear_reward or has_likely_reward or has_trajectories:
        return len(roles)
    if not rewards and not hinted_returns(names):
        return 0
    has_length = any(normal(name) != "steps" for name in found["length"])
    if "episode_key" in roles or has_length or _describes_episodes(names) or hinted(column_hints.ITEM, names):
        return len(roles | {"total_reward"})
    return 0


def map_columns(names: Sequence[str], columns: Mapping[str, str], place: object) -> ColumnMap:
    """Give columns their roles, or refuse where that would be a guess."""
    try:
        mapping = _map_columns(tuple(names), tuple(columns.items()))
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return replace(mapping, roles=dict(mapping.roles))


@lru_cache(maxsize=256)
def _map_columns(names: tuple[str, ...], columns: tuple[tuple[str, str], ...]) -> ColumnMap:
    chosen: dict[str, str | None] = {}
    for role, name in chosen_roles(dict(columns)).items():
        chosen[role] = _find(name, names) if name else None
        if name and not chosen[role]:
            raise InputError(f"--column {role}={name} names no column of it. {did_you_mean(name, names)}")
    free = [name for name in names if name not in chosen.values()]
    found = {role: candidates(role, free) for role in ALIASES}
    found |= {role: [name] if name else [] for role, name in chosen.items()}

    if not chosen.keys() & {"reward", "total_reward"} and not found["reward"]:
        found["total_reward"] = _possible_returns(found["total_reward"], free)

    table = _table_kind(found, chosen, free)
    rests_on_items = table == "steps" and not chosen.get("reward") and _has_only_items(found, free)
    if rests_on_items:
        table = "episodes"
    if table == "episodes" and not found["total_reward"]:
        found["total_reward"] = found["reward"]
    lengths = []
    if table == "episodes" and not found["length"] and "length" not in chosen:
        lengths = hinted(column_hints.LENGTH, free)
        if len(lengths) == 1:
            found["length"] = lengths
    roles = {}
    for role in roles_of(table):
        if len(found[role]) > 1 and role not in PAYLOAD:
            raise _ambiguous(role, found[role])
        if len(found[role]) == 1:
            roles[role] = found[role][0]
    return ColumnMap(table, roles, rests_on_items, also_kept=tuple(lengths))


def roles_of(table: str) -> list[str]:
    foreign = _ONLY_FOR["episodes" if table == "steps" else "steps"]
    return [role for role in ALIASES if role not in foreign]


def spare_name(name: str, taken: Iterable[str]) -> str:
    """`name`, prefixed with `source_` until it differs in more than letter case from every taken name."""
    lower = {each.lower() for each in taken}
    while name.lower() in lower:
        name = f"source_{name}"
    return name


def _table_kind(found: dict[str, list[str]], chosen: Mapping[str, str | None], free: list[str]) -> str:
    if chosen.get("reward") or chosen.get("total_reward"):
        return "steps" if chosen.get("reward") else "episodes"
    reward, total = found["reward"], found["total_reward"]
    if not reward:
        if total and not any(found[role] for role in PAYLOAD):
            return "episodes"
        likely = [*total, *_reward_like(free)]
        if likely and "reward" not in chosen:
            raise _ambiguous("reward", likely)
        return "steps"
    if any(found[role] for role in PAYLOAD):
        return "steps"
    has_flags = any(found[role] for role in END_FLAGS)
    if found["length_unit"] or (found["length"] and not total and not found["step"]):
        return "episodes"
    is_response = _describes_episodes(free) or found["group_id"] or found["prompt_id"]
    if is_response and not (found["step"] or found["episode_key"] or has_flags):
        return "episodes"
    if found["length"] or (total and not found["step"] and not has_flags):
        returns = " or ".join(column_flag("total_reward", name) for name in [*total, *reward])
        whichever = ", whichever is the episode's own return" if total else ""
        raise InputError(
            f"its rows could be steps or episodes. If each row is a step, pass "
            f"{column_flag('reward', reward[0])}. If each row is an episode, pass {returns}{whichever}."
        )
    return "steps"


def _possible_returns(known: list[str], names: list[str]) -> list[str]:
    """For a table without a reward. A game's `score` is no likelier to be the return than `train_return` is."""
    if not known:
        return hinted_returns(names)
    if normal(known[0]) == "score":
        return [name for name in hinted(column_hints.RETURNS[0], names) if "score" not in normal(name)] + known
    return known


def _describes_episodes(names: Sequence[str]) -> bool:
    return bool(hinted(column_hints.TEXT, names) or hinted(column_hints.SUMMARY, names))


def _has_only_items(found: dict[str, list[str]], names: list[str]) -> bool:
    """Whether each row has a reward and an item such as `task_id`, and nothing of a step."""
    has_steps = any(found[role] for role in ("step", "episode_key", *PAYLOAD)) or hinted(column_hints.STEP, names)
    # Beside `num_turns`, a flag says how the whole episode ended. `truncated` alone may say so too.
    has_endings = (found["terminated"] or found["done"]) and not hinted(column_hints.SUMMARY, names)
    return bool(found["reward"] and hinted(column_hints.ITEM, names) and not has_steps and not has_endings)


def _reward_like(names: Iterable[str]) -> list[str]:
    return [name for name in names if re.search(r"(^|_)rewards?(_|$)", normal(name)) and "prev" not in name.lower()]


def _find(name: str, names: Sequence[str]) -> str | None:
    """The column of that name, or else of that name in another spelling."""
    if name in names:
        return name
    return next((each for each in names if name and normal(each) == normal(name)), None)


def _ambiguous(role: str, names: list[str]) -> InputError:
    problem = f"the {role} could be in {listing(repr(name) for name in names)}."
    if role != "reward":
        return InputError(f"{problem} Say which, as in {column_flag(role, names[0])}.")
    # To add up a column that is itself a sum would give a wrong return.
    sums = [*candidates("total_reward", names), *hinted(column_hints.RUNNING_SUM, names)]
    of_steps = [name for name in names if name not in sums or normal(name) == "score"]
    as_episodes = f"If each row is an episode, name its return, as in {column_flag('total_reward', names[0])}."
    if not of_steps:
        return InputError(f"{problem} {as_episodes} {RUNNING_TOTAL}")
    as_steps = f"If each row is a step, name that step's own reward, as in {column_flag('reward', of_steps[0])}."
    return InputError(f"{problem} {as_steps} {as_episodes}")

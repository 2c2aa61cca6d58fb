"""What the columns of a home-made log are, going by their names as `columns.normal` spells them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from rollscope.readers.columns import normal

_UNITS = r"(time_?steps?|steps?|frames)"
# The first of these that a column matches gives the x.
_STEP_TIERS = [
    re.compile(pattern)
    for pattern in (
        r"((train|trainer|training|charts)_)?global_steps?",
        rf"((time|misc|train)_)?(total|env|environment|total_env|num_env)_{_UNITS}|timesteps(_total)?|num_timesteps",
        r"step|time_?step",
        r"(train|training|trainer|progress|update|optim|optimizer|opt|grad|gradient|rl|sft|[a-z]{1,3}po)_step",
        r"((train|training)_)?(iteration|iter|itr)|update|n_?updates|num_updates",
        r"steps|frames?|iterations|updates",
        r"wandb_counter",
        r"epoch|generation|round",
        r"episodes?",
    )
]
# A figure of training, or one that sums up many episodes. No single step of an environment has these.
_FIGURE = re.compile(
    r"(^|_)(loss|losses|entropy|kl|lr|learning_rate|grad_norm|clip_?frac|clip_fraction|explained_variance|"
    r"mean|avg|average|std|median|accuracy|acc|success_rate|win_rate|fps|sps|eval|val|perplexity)(_|$)"
)
# These sum up a batch, unless a table has a row for each of its rollouts.
_OF_A_BATCH = re.compile(
    r"(response|completion)s?_(length|len)|(validation|valid|test)_(reward|score|return)|"
    r"(zero_advantage|truncated)_(share|rate|ratio)|frac_reward_zero_std|clipped_ratio"
)
_KIND = re.compile(r"((row|record|log|event)_)?(type|kind)|phase|mode|split|stage|event|set|dataset|data_source")
_METRIC = re.compile(r"metric|metric_name|tag|key|name|variable")
_RUN = re.compile(
    r"(random_)?seed|(run|trial|exp|experiment|env|model|agent|policy|algo|config)(_name)?|(run|trial|exp|experiment)_id|"
    r"algorithm|method|variant|recipe|ablation|environment|game|task|condition|setting|repeat|repetition"
)
_SETTING = re.compile(
    r"(^|_)(lr|learning_rate|gamma|alpha|beta|tau|lambda|lam|eps|epsilon|coef|coeff|size|clip|clip_range|"
    r"temperature|dropout|layers|hidden|decay|n_steps|n_envs|num_envs)$"
)
# These tell apart the parts of one job.
_PART = re.compile(r"(^|_)(rank|worker|device|gpu|host|hostname|node|prompt|sample|question|problem|layer|level)(_|$)")


def step_tiers(names: Iterable[str]) -> list[list[str]]:
    """The columns that may be the x, with the likeliest first. Those in one list are equally likely."""
    tiers: list[list[str]] = [[] for _ in _STEP_TIERS]
    for name in sorted(names):
        if (tier := _tier_of(name)) is not None:
            tiers[tier].append(name)
    return [tier for tier in tiers if tier]


@lru_cache(maxsize=4096)
def _tier_of(name: str) -> int | None:
    # W&B's `_step` counts calls of its logger, and gives way to a step that the job logged.
    spelled = "wandb_counter" if name == "_step" else normal(name)
    return next((tier for tier, pattern in enumerate(_STEP_TIERS) if pattern.fullmatch(spelled)), None)


def may_be_budget(name: str) -> bool:
    """`total_steps` counts the steps so far in some logs, and is the job's planned length in others."""
    return re.search("total|num_|^timesteps", normal(name)) is not None


def is_figure(name: str) -> bool:
    return _FIGURE.search(normal(name)) is not None


def is_of_a_batch(name: str) -> bool:
    """As `response_length`, or a part of the reward such as `rewards/format`."""
    return name.startswith("rewards/") or _OF_A_BATCH.fullmatch(normal(name)) is not None


def is_result(name: str) -> bool:
    """Whether the column is surely meant to hold numbers."""
    return is_figure(name) or re.search("reward|return|score", normal(name)) is not None


def is_kind(name: str) -> bool:
    """As `type` in `"type": "eval"`."""
    return _KIND.fullmatch(normal(name)) is not None


def is_metric(name: str) -> bool:
    """As `tag` in a table of `step, tag, value`."""
    return _METRIC.fullmatch(normal(name)) is not None


def is_run(name: str) -> bool:
    return _RUN.fullmatch(normal(name)) is not None


def is_run_number(name: str) -> bool:
    """Unlike these, a column `policy` that holds numbers is more likely a loss."""
    return is_run(name) and normal(name).startswith(("seed", "random", "run", "trial", "exp", "rep"))


def is_setting(name: str) -> bool:
    return _SETTING.search(normal(name)) is not None


def is_part(name: str) -> bool:
    return _PART.search(normal(name)) is not None

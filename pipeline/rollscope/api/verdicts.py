"""Compare, check and aggregate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, Unpack

from rollscope.api.data import Data, frame, raise_warnings
from rollscope.api.query import selecting
from rollscope.api.wording import naming_arguments
from rollscope.notices import Notice
from rollscope.options import ReadArguments, StrPath, numbers
from rollscope.query.selection import Names, Selection, Unit
from rollscope.verdicts.rules import Rule, columns_named_by, gather_rules, need_all_columns
from rollscope.verdicts.verdict import Judged, Outcome

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Verdict:
    """A gate's outcome, and the rows behind it. It is true only if it passed, so `assert check(...)` works.

    Attributes:
        verdict: `passed`, `failed` or `undecided`.
        rows: What was judged, each row with a verdict of its own.
        warnings: The messages of the notices.
        notices: What qualifies the outcome.
        compared: What was compared or checked, and over which iterations, in sentences.
        sides: The candidate and the baseline of a comparison.
    """

    verdict: Outcome
    rows: "pl.DataFrame"
    warnings: tuple[str, ...]
    notices: tuple[Notice, ...] = ()
    compared: tuple[str, ...] = ()
    sides: tuple[str, str] | None = None

    @classmethod
    def of(cls, judged: Judged) -> Self:
        result = judged.result
        return cls(judged.verdict, result.to_polars(), result.warnings, result.notices, judged.compared, judged.sides)

    def __bool__(self) -> bool:
        return self.verdict == "passed"


@naming_arguments
def compare(
    candidate: str,
    baseline: str,
    data: Data = None,
    *,
    metric: str = "reward",
    success_threshold: float | None = None,
    margin: float | None = None,
    paired: bool = False,
    unit: Unit | None = None,
    better: Literal["higher", "lower"] | None = None,
    confidence: float = 0.95,
    fail_on: Literal["regressed", "inconclusive"] = "regressed",
    run: Names = None,
    where: str | None = None,
    by: Names = None,
    window: int | None = None,
    pool_splits: bool = False,
    **reading: Unpack[ReadArguments],
) -> Verdict:
    """Say whether a candidate improved on a baseline, or regressed.

    Args:
        candidate: A run, a trial, or labels and params such as 'policy=ppo,lr=0.1'. Add '@FIRST..LAST' for a range of
            iterations, in which -1 is the latest.
        baseline: What to compare it with, written in the same way.
        data: A store, one or more paths, or an Arrow, Polars or pandas table. By default the default store.
        metric: reward (the default), success, length, time, a signal, a logged name or a part of the reward.
        success_threshold: A return of this or more is a success. By default the source's own flag says.
        margin: A loss of up to this much, in the metric's own unit, is `no_worse`.
        paired: The two sides share their seeds, so test the differences seed by seed.
        unit: What is independent. By default seeds if there are several, else trials, else prompts, else episodes.
        better: Which way is better. By default lower for length, time, losses and the like, and otherwise higher.
        confidence: The level of intervals. By default 0.95.
        fail_on: The comparison fails on this verdict, or a worse one. By default `regressed`.
        run: Only this run, or these runs.
        where: Only the episodes for which this SQL is true, such as "env = 'CartPole-v1'".
        by: One group for each value of these columns or labels, written as 'env,policy' or as a list.
        window: One group for each this many iterations.
        pool_splits: Pool training and validation episodes, which are otherwise kept apart.
        **reading: How to read paths or a table, as for `ingest`; and `threads` and `memory_limit`.
    """
    from rollscope.verdicts.compare import compare
    from rollscope.verdicts.comparison import Comparison

    asked = Comparison(
        candidate, baseline, metric, success_threshold, margin, paired, unit, better, confidence, fail_on
    )
    selection = Selection.of(run, where, by, pool_splits, window)
    with selecting(data, selection, reading, mentions=f"{candidate} {baseline}") as session:
        judged = compare(session, selection, asked)
    raise_warnings(judged.result.notices)
    return Verdict.of(judged)


@naming_arguments
def check(
    data: Data = None,
    *,
    min: Mapping[str, float] | None = None,
    max: Mapping[str, float] | None = None,
    max_age: str | float | None = None,
    rules: StrPath | None = None,
    last: int | None = None,
    success_threshold: float | None = None,
    tolerance: float | None = None,
    confidence: float | None = None,
    unit: Unit | None = None,
    run: Names = None,
    where: str | None = None,
    by: Names = None,
    window: int | None = None,
    pool_splits: bool = False,
    **reading: Unpack[ReadArguments],
) -> Verdict:
    """Hold figures against limits. Unknown, absent or stale data never passes.

    Args:
        data: A store, one or more paths, or an Arrow, Polars or pandas table. By default the default store.
        min: The least that each figure may be, such as {'mean_reward': 100, 'pass_at_4': 0.5}.
        max: The most that each figure may be. It may be a signal, logged name or reward part: {'grad_norm': 10}.
        max_age: How long ago the newest selected file may have been written: seconds, or a duration such as '26h'.
        rules: A TOML file with more limits.
        last: Check only this many of the latest iterations of each trial, split and group.
        success_threshold: A return of this or more is a success. By default the source's own flag says.
        tolerance: Rewards this close count as equal within a group. By default 1e-6.
        confidence: The level of intervals. By default 0.95.
        unit: What is independent. By default seeds if there are several, else trials, else prompts, else episodes.
        run: Only this run, or these runs.
        where: Only the episodes for which this SQL is true, such as "env = 'CartPole-v1'".
        by: One group for each value of these columns or labels, written as 'env,policy' or as a list.
        window: Must be None. Use `last`.
        pool_splits: Pool training and validation episodes, which are otherwise kept apart.
        **reading: How to read paths or a table, as for `ingest`; and `threads` and `memory_limit`.
    """
    from rollscope.verdicts.check import check

    selection = Selection.of(run, where, by, pool_splits, window)
    rule = Rule(
        dict(min or {}),
        dict(max or {}),
        max_age,
        last=last,
        success_threshold=success_threshold,
        tolerance=tolerance,
        confidence=confidence,
        unit=unit,
    )
    all_rules = gather_rules(rule, selection, rules)
    with selecting(
        data, selection, reading, all_columns=need_all_columns(all_rules), mentions=columns_named_by(all_rules)
    ) as session:
        judged = check(session, all_rules, pool_splits=pool_splits)
    raise_warnings(judged.result.notices)
    return Verdict.of(judged)


@naming_arguments
def aggregate(
    data: Data = None,
    *,
    baselines: StrPath | Mapping[str, tuple[float, float]] | None = None,
    metric: str = "reward",
    improvement: bool = False,
    profile: str | float | Sequence[float] = (),
    draws: int = 50_000,
    seed: int = 0,
    confidence: float = 0.95,
    run: Names = None,
    where: str | None = None,
    by: Names = None,
    window: int | None = None,
    pool_splits: bool = False,
    **reading: Unpack[ReadArguments],
) -> "pl.DataFrame":
    """IQM, mean, median and optimality gap of each policy, across envs and seeds, with bootstrap intervals.

    Args:
        data: A store, one or more paths, or an Arrow, Polars or pandas table. By default the default store.
        baselines: Each env's low and high return, which become 0 and 1: a mapping, or a CSV file of env, low and high.
        metric: A signal, a logged name or a part of the reward to score. By default the reward.
        improvement: Add the probability that each policy improves on each other.
        profile: Add the share of scores above each of these.
        draws: How many bootstrap draws to make.
        seed: The seed of the bootstrap.
        confidence: The level of intervals. By default 0.95.
        run: Only this run, or these runs.
        where: Only the episodes for which this SQL is true, such as "env = 'CartPole-v1'".
        by: The columns or labels that name what is scored. By default the policy, else the setting, else the run.
        window: One group for each this many iterations.
        pool_splits: Pool training and validation episodes, which are otherwise kept apart.
        **reading: How to read paths or a table, as for `ingest`; and `threads` and `memory_limit`.
    """
    from rollscope.readers.baselines import read_baselines
    from rollscope.verdicts.aggregate import REFERENCE_SCORES, Aggregation, aggregate

    scale = baselines if baselines is None or isinstance(baselines, Mapping) else read_baselines(Path(baselines))
    asked = Aggregation(scale, improvement, numbers(profile, float, "profile"), draws, seed, confidence, metric)
    selection = Selection.of(run, where, by, pool_splits, window)
    with selecting(data, selection, reading, mentions=REFERENCE_SCORES) as session:
        return frame(aggregate(session, selection, asked))

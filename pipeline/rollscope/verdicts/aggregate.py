"""Scores across envs and seeds, after Agarwal et al. (2021)."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from rollscope.errors import InsufficientDataError, UsageError, counted, listing
from rollscope.metrics.parameters import CONFIDENCE, checked_confidence
from rollscope.notices import Notice
from rollscope.query.notices import with_data_notices
from rollscope.query.result import Record, Result, Row
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.query.splits import separate_splits
from rollscope.statistics import aggregates

_COLUMNS = {"metric": "VARCHAR"} | dict.fromkeys(("value", "ci_low", "ci_high", "threshold"), "DOUBLE")
_COLUMNS |= {"versus": "VARCHAR", "envs": "BIGINT", "scores": "BIGINT"}
_MOST_DRAWS = 10_000_000
# Each seed's mean return, by policy and env. A policy is named by its values of the keys.
Returns = dict[Row, dict[str | None, list[float]]]
# One policy's scores: for each env, those of its seeds.
Scores = list[list[float]]


@dataclass(frozen=True)
class Aggregation:
    """Each field is the command-line option of the same name. `baselines` maps an env to its low and high score."""

    baselines: Mapping[str, tuple[float, float]] | None = None
    improvement: bool = False
    profile: Sequence[float] = ()
    draws: int = 50_000
    seed: int = 0
    confidence: float = CONFIDENCE.default

    def __post_init__(self) -> None:
        checked_confidence(self.confidence)
        if not 1 <= self.draws <= _MOST_DRAWS or self.seed < 0:
            raise UsageError(f"--draws is from 1 to {_MOST_DRAWS:,}, and --seed cannot be negative.")


def aggregate(session: Session, selection: Selection, asked: Aggregation) -> Result:
    selection, notices = _by_policy(session, selection)
    keys, returns = _returns(session, selection, notices)
    envs = _shared_envs(returns, notices)
    scores = {
        policy: [_normalised(by_env[env], env, asked.baselines) for env in envs] for policy, by_env in returns.items()
    }
    notices += _score_notices(scores, envs, asked)
    rows = []
    for policy, record in _estimates(scores, asked):
        record |= {"envs": len(envs), "scores": sum(map(len, scores[policy]))}
        rows.append((*policy, *map(record.get, _COLUMNS)))
    result = Result.keyed(keys, _COLUMNS, rows).warn(*notices)
    return with_data_notices(result, session, replace(selection, by=()), ["episodes"])


def _estimates(scores: dict[Row, Scores], asked: Aggregation) -> Iterator[tuple[Row, Record]]:
    alpha = 1 - asked.confidence
    functions = [*aggregates.METRICS.values(), *map(aggregates.share_above, asked.profile)]
    labels: list[Record] = [{"metric": name} for name in aggregates.METRICS]
    labels += [{"metric": "profile", "threshold": threshold} for threshold in asked.profile]
    for policy, own in scores.items():
        estimates = aggregates.bootstrap(own, functions, asked.draws, alpha, _random(asked.seed, policy))
        for label, estimate in zip(labels, estimates, strict=True):
            yield policy, label | _figures(estimate, own)
    if not asked.improvement:
        return
    for policy, other in permutations(scores, 2):
        random = _random(asked.seed, policy, other)
        estimate = aggregates.probability_of_improvement(scores[policy], scores[other], asked.draws, alpha, random)
        label = {"metric": "probability_of_improvement", "versus": " ".join(map(str, other))}
        yield policy, label | _figures(estimate, scores[policy], scores[other])


def _figures(estimate: tuple[float, float, float], *policies: Scores) -> Record:
    """The interval is unknown if a policy has one seed in every env, since all draws are then the same."""
    value, low, high = estimate
    if all(any(len(seeds) > 1 for seeds in scores) for scores in policies):
        return {"value": value, "ci_low": low, "ci_high": high}
    return {"value": value}


def _random(seed: int, *policies: Row) -> np.random.Generator:
    """Seeded by name, so that one policy's interval does not depend on which others are there."""
    return np.random.default_rng([seed, zlib.crc32(repr(policies).encode())])


def _by_policy(session: Session, selection: Selection) -> tuple[Selection, list[Notice]]:
    """The selection, grouped by what is scored: the policy unless it has keys, and the run where no policy is known."""
    rows, parameters = session.selected(selection)
    ((policies, iterations),) = session.fetch(f"SELECT count(policy), count(DISTINCT iteration) {rows}", parameters)
    if not selection.by:
        selection = replace(selection, by=("policy",) if policies else ("run",))
    selection, notices = separate_splits(session, selection)
    selection = session.checked(selection)
    if {"env", "seed"} & set(selection.by):
        raise UsageError(
            "aggregate works across envs and seeds, so those cannot be keys. Use `evaluate --ci --by env`."
        )
    if iterations > 1 and "iteration" not in selection.by and not selection.window:
        message = f"{iterations:,} iterations are pooled. For final scores, select the last with --where."
        notices.append(Notice("iterations-pooled", message))
    return selection, notices


def _returns(session: Session, selection: Selection, notices: list[Notice]) -> tuple[dict[str, str], Returns]:
    """The key columns, and the returns. A seed may be spread over runs. Where seeds are unknown, each run is one."""
    reset_seeded = session.reset_seeded_sources
    finest = ("env", "seed", "run", "source") if reset_seeded else ("env", "seed", "run")
    result = session.call("evaluate", replace(selection, by=(*selection.by, *finest)))
    keys = {name: result.columns[name] for name in result.keys[: len(selection.by)]}

    parts: dict[tuple[Row, str | None, int | str], list[Record]] = defaultdict(list)
    reset_sources = set()
    for record in result.records():
        seed = record["seed"]
        if (record["run"], record.get("source")) in reset_seeded:
            reset_sources.add(record["source"])
            seed = None
        if record["total_reward"] is not None:
            policy = tuple(record[key] for key in keys)
            parts[policy, record["env"], record["run"] if seed is None else seed].append(record)
    returns: Returns = defaultdict(lambda: defaultdict(list))
    for (policy, env, _), records in parts.items():
        total = sum(record["total_reward"] for record in records)
        episodes = sum(record["episodes"] - record["non_finite"] for record in records)
        returns[policy][env].append(total / episodes)

    if reset_sources:
        sources = tuple(sorted(reset_sources))
        message = f"The seeds of {listing(sources, 3)} only reset episodes, so there each run counts as one seed."
        notices.append(Notice("reset-seeds", message, "info", sources))
    if left_out := sum(count or 0 for count in result.column("non_finite")):
        message = f"Left out: {counted(left_out, 'episode')} with a NaN or infinite return."
        notices.append(Notice("non-finite-returns", message))
    return keys, returns


def _shared_envs(returns: Returns, notices: list[Notice]) -> list[str | None]:
    if not returns:
        raise InsufficientDataError("No episode with a return is selected.")
    every = sorted({env for by_env in returns.values() for env in by_env}, key=str)
    shared = [env for env in every if all(env in by_env for by_env in returns.values())]
    if not shared:
        raise InsufficientDataError("No env has scores of every policy. Choose some with --where.")
    if lacking := [str(env) for env in every if env not in shared]:
        message = f"Left out: {counted(len(lacking), 'env')} that some lack ({listing(lacking, 4)})."
        notices.append(Notice("envs-not-shared", message))
    return shared


def _score_notices(scores: dict[Row, Scores], envs: list[str | None], asked: Aggregation) -> Iterator[Notice]:
    if asked.baselines is None:
        message = "Scores are raw returns. Pass --baselines to put envs on one scale, on which 1 is the optimum."
        yield Notice("raw-scores", message, "info")
    if any(len({len(seeds) for seeds in own}) > 1 for own in scores.values()):
        message = "Envs have different numbers of seeds. iqm and optimality_gap weigh seeds alike; the others, envs."
        yield Notice("unequal-seeds", message, "info")
    with_one_seed = {
        str(env) for own in scores.values() for env, seeds in zip(envs, own, strict=True) if len(seeds) == 1
    }
    if with_one_seed:
        listed = listing(sorted(with_one_seed), 4)
        message = f"With one seed, an env adds no uncertainty, so intervals are too narrow or unknown: {listed}."
        yield Notice("one-seed", message)


def _normalised(
    returns: list[float], env: str | None, baselines: Mapping[str, tuple[float, float]] | None
) -> list[float]:
    if baselines is None:
        return returns
    if env is None or env not in baselines:
        raise UsageError(f"The baselines have no row for the env '{env}'. Add one, or leave the env out with --where.")
    low, high = baselines[env]
    return [(value - low) / (high - low) for value in returns]

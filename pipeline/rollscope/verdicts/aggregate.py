"""Scores across envs and seeds, after Agarwal et al. (2021)."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np

from rollscope.errors import InsufficientDataError, UsageError, counted, listing
from rollscope.metrics.statistics import alpha_of
from rollscope.query.result import Result, Row
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.statistics import aggregates

_COLUMNS = {"metric": "VARCHAR"} | dict.fromkeys(("value", "ci_low", "ci_high", "threshold"), "DOUBLE")
_COLUMNS |= {"versus": "VARCHAR", "envs": "BIGINT", "scores": "BIGINT"}
_MOST_DRAWS = 10_000_000
# Each seed's score, by policy and env.
Matrix = dict[Row, dict[str | None, list[float]]]


@dataclass(frozen=True)
class Aggregation:
    """Each field is the command-line option of the same name. `baselines` maps an env to its low and high score."""

    baselines: Mapping[str, tuple[float, float]] | None = None
    improvement: bool = False
    profile: Sequence[float] = ()
    draws: int = 50_000
    seed: int = 0
    confidence: float = 0.95

    def __post_init__(self) -> None:
        alpha_of(self.confidence)
        if not 1 <= self.draws <= _MOST_DRAWS or self.seed < 0:
            raise UsageError(f"--draws is from 1 to {_MOST_DRAWS:,}, and --seed cannot be negative.")


def aggregate(session: Session, selection: Selection, asked: Aggregation) -> Result:
    keys, matrix, notes = _scores(session, selection)
    envs = _shared_envs(matrix, notes)
    scores = {name: [_normalised(own[env], env, asked.baselines) for env in envs] for name, own in matrix.items()}
    if asked.baselines is None:
        notes.append("Scores are raw returns. Pass --baselines to put envs on one scale, on which 1 is the optimum.")
    if any(len(set(map(len, own))) > 1 for own in scores.values()):
        notes.append(
            "Envs have different numbers of seeds. iqm and optimality_gap weigh seeds alike; the others, envs."
        )
    if single := {env for own in scores.values() for env, seeds in zip(envs, own, strict=True) if len(seeds) == 1}:
        notes.append(
            "With one seed, an env adds no uncertainty, so intervals are too narrow or unknown: "
            f"{listing(sorted(map(str, single)), 4)}."
        )

    alpha, rows = alpha_of(asked.confidence), []

    def add(name: Row, figures: tuple[float, float, float], varies: bool, **more: Any) -> None:
        record = dict(zip(("value", "ci_low", "ci_high"), figures if varies else figures[:1], strict=False))
        record |= more | {"envs": len(envs), "scores": sum(map(len, scores[name]))}
        rows.append((*name, *map(record.get, _COLUMNS)))

    varies = {name: max(map(len, own)) > 1 for name, own in scores.items()}
    metrics = [*aggregates.METRICS.values(), *map(aggregates.share_above, asked.profile)]
    labels = [{"metric": name} for name in aggregates.METRICS] + [
        {"metric": "profile", "threshold": t} for t in asked.profile
    ]
    for name, own in scores.items():
        for label, figures in zip(
            labels, aggregates.bootstrap(own, metrics, asked.draws, alpha, _random(asked.seed, name)), strict=True
        ):
            add(name, figures, varies[name], **label)
    for name, other in permutations(scores, 2) if asked.improvement else ():
        figures = aggregates.probability_of_improvement(
            scores[name], scores[other], asked.draws, alpha, _random(asked.seed, name, other)
        )
        add(
            name,
            figures,
            varies[name] and varies[other],
            metric="probability_of_improvement",
            versus=" ".join(map(str, other)),
        )
    return Result(keys | _COLUMNS, rows, session.warnings).warn(*notes)


def _random(seed: int, *names: Row) -> np.random.Generator:
    """Seeded by name, so that one policy's interval does not depend on which others are there."""
    return np.random.default_rng([seed, zlib.crc32(repr(names).encode())])


def _scores(session: Session, selection: Selection) -> tuple[dict[str, str], Matrix, list[str]]:
    rows, parameters = session.selected(selection)
    ((policies, iterations),) = session.fetch(f"SELECT count(policy), count(DISTINCT iteration) {rows}", parameters)
    selection, apart = session.apart(replace(selection, by=selection.by or ("policy" if policies else "run",)))
    selection, notes = session.checked(selection), list(apart)
    if {"env", "seed"} & set(selection.by):
        raise UsageError(
            "aggregate works across envs and seeds, so those cannot be keys. Use `evaluate --ci --by env`."
        )
    if iterations > 1 and "iteration" not in selection.by and not selection.window:
        notes.append(f"{iterations:,} iterations are pooled. For final scores, select the last with --where.")
    result = session.call("evaluate", replace(selection, by=(*selection.by, "env", "seed", "run")))
    keys = dict(list(result.columns.items())[: len(selection.by)])

    # A seed may be spread over runs. Where seeds are unknown, each run stands for one.
    totals: dict[tuple[Row, str | None, object], list[tuple[float, int]]] = defaultdict(list)
    for row, record in zip(result, result.records(), strict=True):
        if record["total_reward"] is not None:
            seed = record["run"] if record["seed"] is None else record["seed"]
            totals[row[: len(keys)], record["env"], seed].append(
                (record["total_reward"], record["episodes"] - record["non_finite"])
            )
    matrix: Matrix = defaultdict(lambda: defaultdict(list))
    for (name, env, _), parts in totals.items():
        matrix[name][env].append(sum(total for total, _ in parts) / sum(count for _, count in parts))
    if left_out := sum(count or 0 for count in result.column("non_finite")):
        notes.append(f"Left out: {counted(left_out, 'episode')} with a NaN or infinite return.")
    return keys, matrix, notes


def _shared_envs(matrix: Matrix, notes: list[str]) -> list[str | None]:
    every = sorted({env for own in matrix.values() for env in own}, key=str)
    shared = [env for env in every if all(env in own for own in matrix.values())]
    if not shared:
        reason = (
            "No env has scores of every policy. Choose some with --where."
            if matrix
            else "No episode with a return is selected."
        )
        raise InsufficientDataError(reason)
    if lacking := [str(env) for env in every if env not in shared]:
        notes.append(f"Left out: {counted(len(lacking), 'env')} that some lack ({listing(lacking, 4)}).")
    return shared


def _normalised(
    scores: list[float], env: str | None, baselines: Mapping[str, tuple[float, float]] | None
) -> list[float]:
    if baselines is None:
        return scores
    if env is None or env not in baselines:
        raise UsageError(f"The baselines have no row for the env '{env}'. Add one, or leave the env out with --where.")
    low, high = baselines[env]
    return [(score - low) / (high - low) for score in scores]

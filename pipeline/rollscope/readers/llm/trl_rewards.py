"""Finds the groups and the total rewards of a TRL batch: those that give the advantages which it logs."""

from collections.abc import Mapping
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rollscope.errors import did_you_mean, listing
from rollscope.readers.llm.extras import EXTRA
from rollscope.readers.llm.responses import Responses
from rollscope.readers.llm.trl_advantages import Floats, Groups, fitting_total, varies, weighted_total

# The weight of each column that is a part of the reward.
Formula = Mapping[str, float]

# The tight one comes first: in groups of two, little but the sign of a difference survives the scaling.
_TOLERANCES = (5e-6, 1e-3)
# The most that the advantages of one group can add up to by rounding.
_NEARLY_ZERO = 0.05


class _Fit(NamedTuple):
    formula: Formula
    groups: Groups
    totals: Floats


def groupings_of(responses: Responses, group_size: int | None) -> list[Groups]:
    """The ways that consecutive rows may form groups, the likeliest first. Neighbours can share their prompt."""
    facts = responses.facts
    rows = np.arange(len(facts))
    if group_size:
        if len(facts) % group_size:
            problem = f"its {len(facts):,} rows do not make groups of {group_size}. Check --group-size."
            raise responses.reading.error(problem)
        return [rows // group_size]
    steps = responses.column("iteration", pa.int64()).to_pylist()
    prompts = zip(steps, facts["_prompt_hash"].to_pylist(), strict=True)
    by_prompt = np.cumsum([0, *(before != after for before, after in pairwise(prompts))])
    largest_size = int(np.gcd.reduce(np.bincount(by_prompt)))
    of_one_size = [rows // size for size in range(largest_size, 1, -1) if largest_size % size == 0]
    # Sizes differ where evaluation, with its own group size, has overwritten part of the batch.
    return [*of_one_size, by_prompt]


def guessed_rewards(responses: Responses, groupings: list[Groups], parts: list[pa.Field]) -> tuple[Groups, Floats]:
    """The longest plain sum of leading float columns that fits. TRL writes the rewards before other logged values."""
    reading = responses.reading
    floats = [field.name for field in parts if _is_float(field.type)]
    if not floats:
        raise reading.error("it has no column of rewards. Name one with --reward-column NAME[=WEIGHT].")
    formulas: list[Formula] = [dict.fromkeys(floats[:count], 1.0) for count in range(len(floats), 0, -1)]
    fits = _fits(responses, groupings, formulas)
    if not fits:
        raise reading.error(
            f"no plain sum of its columns gives its 'advantage'. Pass --reward-column NAME[=WEIGHT] for each part of "
            f"the reward, from {listing(floats, 20)}; and --group-size N if the prompts in a group can differ."
        )
    longest, shortest = fits[0], fits[-1]
    unchecked = [
        name
        for name in longest.formula
        if name not in shortest.formula or not varies(_values(responses, name), longest.groups)
    ]
    doubt = f", though that says nothing of {listing(unchecked)} in this batch" if unchecked else ""
    reading.warn(
        "reward-guessed",
        f"the reward is guessed to be {' + '.join(longest.formula)}, which agrees with 'advantage' up to a common "
        f"factor{doubt}. To settle it, pass --reward-column NAME[=WEIGHT]",
    )
    return longest.groups, longest.totals


def named_rewards(
    responses: Responses, groupings: list[Groups], parts: list[pa.Field], formula: Formula, group_size: int | None
) -> tuple[Groups, Floats]:
    """The user's formula, which is used even if it does not fit."""
    reading = responses.reading
    numeric = [field.name for field in parts if _is_numeric(field.type)]
    if unknown := [name for name in formula if name not in numeric]:
        name = unknown[0]
        raise reading.error(f"--reward-column {name} names no numeric column. {did_you_mean(name, numeric)}")
    if fits := _fits(responses, groupings, [formula]):
        return fits[0].groups, fits[0].totals

    groups = groupings[0]
    if not _are_plausible(groups, responses):
        if group_size:
            problem = f"neither its prompts nor its 'advantage' fit groups of {group_size}. Check --group-size."
            raise reading.error(problem)
        message = "'advantage' does not add up to 0 in each group. If the groups are wrong, pass --group-size"
        reading.warn("groups-disagree", message)
    message = "the named reward columns do not give the logged 'advantage'. Check them and their weights"
    reading.warn("reward-disagrees", message)
    return groups, weighted_total(*_parts_and_weights(responses, formula))


def _fits(responses: Responses, groupings: list[Groups], formulas: list[Formula]) -> list[_Fit]:
    """The formulas that give the logged advantages, under the first grouping for which any does."""
    advantages = _values(responses, "advantage")
    terms = [_parts_and_weights(responses, formula) for formula in formulas]
    for tolerance, groups in product(_TOLERANCES, groupings):
        fits = []
        for formula, (parts, weights) in zip(formulas, terms, strict=True):
            totals = fitting_total(parts, weights, groups, advantages, tolerance)
            if totals is not None:
                fits.append(_Fit(formula, groups, totals))
        if fits:
            return fits
    return []


def _are_plausible(groups: Groups, responses: Responses) -> bool:
    """Whether each group has one prompt, and advantages that add up to 0, as under every trainer derived from TRL's."""
    sums = np.bincount(groups, np.nan_to_num(_values(responses, "advantage")))
    prompts = responses.facts["_prompt_hash"].to_numpy()
    prompt_changes_in_group = (prompts[1:] != prompts[:-1]) & (groups[1:] == groups[:-1])
    return not (prompt_changes_in_group.any() or (np.abs(sums) > _NEARLY_ZERO).any())


def _parts_and_weights(responses: Responses, formula: Formula) -> tuple[Floats, Floats]:
    return np.stack([_values(responses, name) for name in formula]), np.array(list(formula.values()))


def _values(responses: Responses, name: str) -> Floats:
    values: Floats = responses.column(EXTRA + name, pa.float64()).cast(pa.float64()).to_numpy()
    return values


def _is_float(kind: pa.DataType) -> bool:
    """A reward function that applied to no response leaves a column of nulls."""
    return bool(pa.types.is_floating(kind) or pa.types.is_null(kind))


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(_is_float(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind))

"""Whether a candidate is better or worse than a baseline."""

from collections.abc import Iterator
from dataclasses import replace

from rollscope.errors import UsageError, counted
from rollscope.metrics.parts import meaning_notices, part_metrics
from rollscope.metrics.pooling import has_several_trials
from rollscope.metrics.statistics import NOTHING
from rollscope.notices import Notice
from rollscope.query.doubts import doubt_notices
from rollscope.query.notices import data_notices, tables_behind
from rollscope.query.result import Result, unknown_last
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.verdicts import extent, logged_sides, side_samples, trial_values
from rollscope.verdicts.comparison import Comparison
from rollscope.verdicts.episode_sides import EpisodeSides, episode_sides
from rollscope.verdicts.extent import ALL, LAST_TENTH, SELECTED
from rollscope.verdicts.side_settings import shared_settings
from rollscope.verdicts.sides import OVERLAP, has_range, missing_run, narrowed, refuse_overlap, without_range
from rollscope.verdicts.significance import Group, add_verdicts, outcome_of, tested
from rollscope.verdicts.verdict import IN_DOUBT, Judged, cast_doubt, overall

# Any other metric is a signal, a logged name or a part of the reward.
METRICS = ("reward", "success", "length", "time")
_COLUMNS = (
    {"metric": "VARCHAR"}
    | dict.fromkeys(("candidate", "baseline", "delta", "ci_low", "ci_high", "p_value"), "DOUBLE")
    | {"unit": "VARCHAR", "n_candidate": "BIGINT", "n_baseline": "BIGINT", "test": "VARCHAR", "verdict": "VARCHAR"}
    | extent.COLUMNS
)
_LATE_FALL = Notice(
    "regressed-at-the-end",
    "The mean over all iterations hides a regression in their last tenth, which has a row of its own. "
    "To compare only the whole, end both sides with @.. as in RUN@..",
)


def compare(session: Session, selection: Selection, asked: Comparison) -> Judged:
    if asked.candidate == asked.baseline:
        raise UsageError(OVERLAP)
    judged = _compare(session, selection, asked)
    return replace(judged, result=judged.result.warn(*meaning_notices(session, selection, asked.metric, METRICS)))


def _compare(session: Session, selection: Selection, asked: Comparison) -> Judged:
    if names := _logged_names(session, selection, asked):
        return _compare_logs(session, selection, asked, names)
    if asked.metric == "time":
        return _compare_time(session, selection, asked)
    return _compare_episodes(session, selection, asked)


def _compare_time(session: Session, selection: Selection, asked: Comparison) -> Judged:
    sides = [narrowed(session, selection, side, "timings") for side in asked.sides]
    refuse_overlap(session, sides, "timings")
    sampled = side_samples.of_time(session, sides)
    notices: list[Notice] = []
    is_narrowed = "iteration" in side_samples.either(*sides).words()
    groups = _groups(session, sampled, asked, notices, SELECTED if is_narrowed else ALL, higher_is_better=False)
    add_verdicts(groups, asked)
    of_data = data_notices(session, side_samples.either(*sides), tables_behind("timings"))
    is_in_doubt = cast_doubt(doubt_notices(session, side_samples.either(*sides), ["spans"]))
    return _judged(sampled.keys, groups, asked, [*of_data, *notices], is_in_doubt=is_in_doubt)


def _compare_episodes(session: Session, selection: Selection, asked: Comparison) -> Judged:
    selection, notices = _by_shared_settings(session, selection, asked, "episodes")
    sides = episode_sides(session, selection, asked.sides)
    refuse_overlap(session, list(sides.selections.values()), "episodes")
    keys, groups = _groups_of_episodes(session, sides, asked, notices)
    if sides.over == ALL and any(group.is_history for group in groups):
        groups += _late_falls(session, sides, asked, keys, groups, notices)
    of_data = data_notices(session, side_samples.either(*sides.selections.values()), tables_behind("episodes"))
    return _judged(keys, groups, asked, [*of_data, *notices], is_in_doubt=cast_doubt(of_data))


def _groups_of_episodes(
    session: Session, sides: EpisodeSides, asked: Comparison, notices: list[Notice]
) -> tuple[dict[str, str], list[Group]]:
    """The key columns, and the groups with their verdicts."""
    # Sides can be paired by the seeds that reset their episodes too.
    any_seed = asked.paired or asked.unit == "seeds"
    if asked.metric in METRICS:
        metric, part, higher_is_better = asked.metric, None, asked.metric != "length"
    else:
        metric, part = "reward", part_metrics(session)[asked.metric].part
        higher_is_better = _higher_is_better(session, asked, asked.metric, notices)
    sampled = side_samples.of_episodes(
        session, sides.selections, metric, asked.success_threshold, any_seed=any_seed, part=part
    )
    notices += sides.notices
    groups = _groups(session, sampled, asked, notices, sides.over, higher_is_better=higher_is_better)
    add_verdicts(groups, asked)
    return sampled.keys, groups


def _late_falls(
    session: Session,
    sides: EpisodeSides,
    asked: Comparison,
    keys: dict[str, str],
    whole: list[Group],
    notices: list[Notice],
) -> list[Group]:
    """The groups that regressed at the end of training, which the mean over their whole history hides."""
    # What qualifies the end has been said of the whole.
    end_keys, at_the_end = _groups_of_episodes(session, sides.at_their_end(session), asked, notices=[])
    told = {group.key for group in whole if group.row["verdict"] == "regressed"}
    falls = [
        group
        for group in at_the_end
        if group.row["verdict"] == "regressed" and group.key not in told and end_keys == keys
    ]
    if falls:
        notices.append(_LATE_FALL)
    return falls


def _by_shared_settings(
    session: Session, selection: Selection, asked: Comparison, view: str
) -> tuple[Selection, list[Notice]]:
    """A unit that is asked for says that the trials are alike."""
    if asked.unit or not has_several_trials(session, selection):
        return selection, []
    sides = [narrowed(session, selection, without_range(session, side), view) for side in asked.sides]
    keys, notices = shared_settings(session, sides, view)
    return replace(selection, by=(*selection.by, *keys)), notices


def _logged_names(session: Session, selection: Selection, asked: Comparison) -> list[str]:
    """The signals or the logged name to compare. There are none for a comparison of episodes or of time."""
    if asked.metric in ("reward", "length"):
        return logged_sides.logged_names(session, selection, asked.sides, asked.metric)
    if asked.metric in METRICS:
        return []
    trial_values.require_name(session, asked.metric, "metric", METRICS)
    if trial_values.is_of_both_splits(session, selection, asked.metric):
        return logged_sides.logged_part_names(session, selection, asked.sides, asked.metric)
    return [asked.metric]


def _higher_is_better(session: Session, asked: Comparison, name: str, notices: list[Notice]) -> bool:
    """For a signal, a logged name or a part. Where its name alone tells, a notice says so."""
    higher_is_better = trial_values.higher_is_better(session, name)
    part = part_metrics(session).get(name)
    has_weight = part is not None and part.is_lower_better is not None
    if not asked.better and not has_weight and not trial_values.is_reward(session, name):
        message = f"A {'higher' if higher_is_better else 'lower'} {name} counts as better. --better says otherwise."
        notices.append(Notice("better-assumed", message, "info"))
    return higher_is_better


def _compare_logs(session: Session, selection: Selection, asked: Comparison, names: list[str]) -> Judged:
    if asked.unit in ("episodes", "prompts"):
        raise UsageError("Logged values are compared over trials, seeds or runs. A curve's points are not independent.")
    view = trial_values.view_of(session, names[0])
    selection, notices = _by_shared_settings(session, selection, asked, view)
    samples = logged_sides.of_logs(session, selection, asked.sides, names)
    over = SELECTED if selection.window or any(has_range(session, side) for side in asked.sides) else LAST_TENTH
    groups = []
    for name, sampled in samples.items():
        higher_is_better = _higher_is_better(session, asked, name, notices)
        of_name = replace(asked, metric=name, unit=asked.unit or ("seeds" if asked.paired else "trials"))
        groups += _groups(session, sampled, of_name, notices, over, higher_is_better=higher_is_better)
    add_verdicts(groups, asked)
    whole_sides = [narrowed(session, selection, without_range(session, side), view) for side in asked.sides]
    of_data = data_notices(session, side_samples.either(*whole_sides), tables_behind("logged_values"))
    return _judged(samples[names[0]].keys, groups, asked, [*of_data, *notices])


def _groups(
    session: Session,
    sampled: side_samples.Sampled,
    asked: Comparison,
    notices: list[Notice],
    over: str,
    *,
    higher_is_better: bool,
) -> list[Group]:
    """`higher_is_better` is the metric's own direction, which --better overrules."""
    notices += sampled.notices
    notices += _side_notices(session, asked.candidate, sampled.candidate, asked.metric)
    notices += _side_notices(session, asked.baseline, sampled.baseline, asked.metric)
    keys = sorted(sampled.candidate.keys() | sampled.baseline.keys(), key=unknown_last)
    groups = []
    for key in keys or [(None,) * len(sampled.keys)]:
        candidate, baseline = sampled.candidate.get(key, NOTHING), sampled.baseline.get(key, NOTHING)
        group = tested(candidate, baseline, asked, notices)
        group.row |= {
            "over": over,
            "candidate_first": candidate.first_iteration,
            "candidate_last": candidate.last_iteration,
            "baseline_first": baseline.first_iteration,
            "baseline_last": baseline.last_iteration,
        }
        group.key = key
        group.higher_is_better = asked.better == "higher" if asked.better else higher_is_better
        group.is_sound = group.is_sound and key not in sampled.unsound
        groups.append(group)
    return groups


def _judged(
    keys: dict[str, str], groups: list[Group], asked: Comparison, notices: list[Notice], *, is_in_doubt: bool = False
) -> Judged:
    """Every comparison ends here. `notices` has those of the data first."""
    outcomes = [outcome_of(group, asked) for group in groups]
    if is_in_doubt:
        outcomes, notices = ["undecided"], [*notices, IN_DOUBT]
        groups = [replace(group, row=group.row | {"verdict": "inconclusive"}, is_sound=False) for group in groups]
    rows = [(*group.key, *map(group.row.get, _COLUMNS)) for group in groups]
    result = Result.keyed(keys, _COLUMNS, rows).warn(*notices)
    return Judged(
        result,
        overall(outcomes),
        is_complete=all(group.is_sound for group in groups),
        compared=extent.compared(result, *asked.sides),
        sides=asked.sides,
    )


def _side_notices(session: Session, side: str, groups: side_samples.Groups, metric: str) -> Iterator[Notice]:
    if not any(group.count for group in groups.values()):
        message = f"'{side}' selects nothing with a known {metric}."
        if metric == "success" and groups:
            message += " Pass --success-threshold."
        yield missing_run(session, side) or Notice("empty-side", message)
    elif left_out := sum(group.left_out for group in groups.values()):
        message = f"Left out of '{side}': {counted(left_out, 'episode')} with no finite, known {metric}."
        yield Notice("unknown-values", message)

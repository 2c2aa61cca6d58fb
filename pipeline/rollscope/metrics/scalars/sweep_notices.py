"""What the user must know to read a sweep's ranking: which trials crashed, stopped short or went to NaN."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from rollscope.errors import counted, listing
from rollscope.metrics.scalars.ranking import Score, Setting
from rollscope.metrics.scalars.trials import named
from rollscope.metrics.scalars.values import Values
from rollscope.notices import Notice


def notices_of(
    settings: Sequence[Setting], values: Values, include_early: bool, *, is_grouped: bool
) -> Iterator[Notice]:
    """`is_grouped` says that the user chose the keys."""
    scores = [score for setting in settings for score in setting.scores]
    scored = {score.trial for score in scores}
    if blank := [trial for trial in values.trials if trial not in scored]:
        yield Notice("not-logged", f"Left out, since no value of {values.metric} is a number: {named(blank)}.")
    if early := [score for score in scores if score.is_early]:
        yield _ended_early(early, include_early)
    if failed := [score.trial for score in scores if score.trial.status in ("failed", "killed")]:
        yield Notice("trials-failed", f"By its own log, the job failed or was killed in {named(failed)}.")
    if unsound := [score.trial for score in scores if score.is_unsound]:
        message = (
            f"{values.metric} is NaN, infinite or no number somewhere in {named(unsound)}. A figure over NaN is "
            'NaN, and is not ranked. To leave those values out, pass --where "isfinite(value)".'
        )
        yield Notice("non-finite-values", message)
    ((alike_share,),) = values.session.fetch_once("SELECT _early_share()::DOUBLE")
    for _, of_env in groupby(scores, key=lambda score: score.trial.env):
        yield from _unequal_lengths([score for score in of_env if not score.is_early], alike_share)
    if not is_grouped:
        yield from _repeated_seeds(settings)
        yield from _several_families(settings)


def _ended_early(early: Sequence[Score], include_early: bool) -> Notice:
    ends = (f"{score.trial.trial} (at {score.last:,} of {score.usual_last:,})" for score in early)
    if include_early:
        fate = "Each is ranked on the values that it got to"
    else:
        fate = "Those are left out of value, and a setting with no others is not ranked; --include-early counts them"
    shared_to = min(score.shared_to for score in early)
    message = f"{counted(len(early), 'trial')} ended early: {listing(ends, 4)}. {fate}. auc stops at {shared_to:,}."
    return Notice("ended-early", message)


def _unequal_lengths(scores: Sequence[Score], alike_share: float) -> Iterator[Notice]:
    """Where most trials stopped short, or a few ran on, none is early beside the middle one."""
    longest = max((score.last for score in scores), default=0)
    short = [score for score in scores if score.last - score.start < alike_share * (longest - score.start)]
    if short:
        shortest = min(score.last for score in short)
        yield Notice(
            "unequal-lengths",
            f"{named([score.trial for score in short])} ended early beside the longest, which got to {longest:,}, and "
            f'each is ranked on its own last values. To compare alike, pass --where "iteration <= {shortest}".',
        )


def _repeated_seeds(settings: Sequence[Setting]) -> Iterator[Notice]:
    """Two trials with one seed and one setting differ in something that no param tells, or are one job run twice."""
    repeated = []
    for setting in settings:
        seeds = [trial.seed for trial in setting.trials if trial.seed is not None]
        if len(set(seeds)) < len(seeds):
            repeated += [trial for trial in setting.trials if trial.seed is not None and seeds.count(trial.seed) > 1]
    if repeated:
        message = (
            f"{named(repeated)} have the setting and the seed of another, yet count as independent. "
            "If they differ in something else, name it with --by, as in --by family."
        )
        yield Notice("repeated-seeds", message)


def _several_families(settings: Sequence[Setting]) -> Iterator[Notice]:
    """Trials that are named as the seeds of two experiments may differ in something that no param tells."""
    for setting in settings:
        trials_of = Counter(trial.family for trial in setting.trials)
        families = sorted(family for family, trials in trials_of.items() if trials > 1)
        if len(families) > 1:
            message = f"{listing(families, 4)} have the same params, and count as one setting. --by family parts them."
            yield Notice("settings-pooled", message)
            return

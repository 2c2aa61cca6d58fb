"""Finds the log of a Stable-Baselines3 job whose monitor files lie somewhere else.

SB3 writes events below `tensorboard_log`, and monitor files wherever it is told. The logged `rollout/ep_rew_mean` is
the mean return of the last 100 episodes, so the monitors that give the logged values are that job's.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rollscope.ingestion.trials.evidence import RunFiles, Series, StoredSource
from rollscope.ingestion.trials.membership import Trial
from rollscope.schema.tables import IDS_PER_SOURCE

_LOGGED_MEAN = "rollout/ep_rew_mean"
_WINDOW = 100
# Single precision, and the six decimals of a monitor file.
_TOLERANCE = 2e-6
# One file may hold the episodes of several environments. The steps of their unfinished episodes are then not in it,
# and fewer episodes had ended by a logged step than their lengths suggest.
_MOST_UNFINISHED = 32
# Episodes that end on one step are in an unknown order, which matters at the window's edge. So some points may differ.
_SHARE_EQUAL = 0.75

Floats = NDArray[np.float64]


def match_monitors(groups: Sequence[list[StoredSource]], trials: Sequence[Trial], files: RunFiles) -> dict[int, Trial]:
    """For those of the groups that fit exactly one of the trials best, and it them: the group's index and the trial."""
    logged = {trial: series for trial in trials if (series := _logged_mean(trial))}
    if not logged or not groups:
        return {}
    episodes = _episodes(files, [source.source_id for group in groups for source in group])
    fits = np.array([_fits(_training_workers(group, episodes), list(logged.values())) for group in groups])
    matches = {}
    for index, trial_index in enumerate(fits.argmax(axis=1)):
        best = fits[index, trial_index]
        is_only_best = (fits[index] == best).sum() == 1 and (fits[:, trial_index] >= best).sum() == 1
        if best >= _SHARE_EQUAL and is_only_best:
            matches[index] = list(logged)[trial_index]
    return matches


def _logged_mean(trial: Trial) -> Series | None:
    named = [series for log in trial.job.logs for series in log.series if series.name == _LOGGED_MEAN]
    return min(named, key=lambda series: series.first_iteration, default=None)


def _episodes(files: RunFiles, source_ids: list[int]) -> dict[int, tuple[Floats, Floats]]:
    """Each source's returns and lengths, in order."""
    columns = ["episode_id", "total_reward", "length"]
    tables = [data for data in files.tables("episodes", columns, source_ids) if data.num_columns == len(columns)]
    if not tables:
        return {}
    data = pa.concat_tables(table.select(columns) for table in tables).sort_by("episode_id")
    sources = data["episode_id"].to_numpy() // IDS_PER_SOURCE
    returns, lengths = (data[name].cast(pa.float64()).to_numpy() for name in columns[1:])
    bounds = {number: slice(*sources.searchsorted([number, number + 1])) for number in source_ids}
    return {number: (returns[rows], lengths[rows]) for number, rows in bounds.items()}


def _training_workers(
    group: list[StoredSource], episodes: dict[int, tuple[Floats, Floats]]
) -> list[tuple[Floats, Floats]]:
    """The monitors of an evaluation are in a folder of their own, or say so in their names."""
    monitors = [source for source in group if source.reader == "sb3-monitor" and source.source_id in episodes]
    training = [source for source in monitors if "eval" not in "/".join(source.source.lower().split("/")[-2:])]
    return [episodes[source.source_id] for source in training or monitors]


def _fits(workers: list[tuple[Floats, Floats]], logs: list[Series]) -> list[float]:
    """For each log, the share of its known points that these episodes give."""
    if not workers:
        return [0] * len(logs)
    ends = np.concatenate([np.cumsum(lengths) * len(workers) for _, lengths in workers])
    order = np.argsort(ends, kind="stable")
    sums = np.append(0, np.cumsum(np.concatenate([returns for returns, _ in workers])[order]))
    ends = ends[order]
    shares = []
    for log in logs:
        at_most_ended = ends.searchsorted([*log.head_iterations, log.last_iteration], "right")
        ended = np.maximum(at_most_ended[:, None] - np.arange(_MOST_UNFINISHED), 0)
        starts = np.maximum(ended - _WINDOW, 0)
        means = (sums[ended] - sums[starts]) / np.maximum(ended - starts, 1)
        values = np.array([*log.head_values, log.last_value], float)
        is_given = np.isclose(means, values[:, None], rtol=_TOLERANCE, atol=_TOLERANCE).any(axis=1)
        shares.append(float(is_given.mean()))
    return shares

"""Decides, from all the files of a TRL trial, how each of its completions files is read."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import msgspec
import pyarrow as pa
from pyarrow.fs import FileInfo

from rollscope.readers.base import Decided
from rollscope.readers.llm.trl_decision import Decision, Evaluation, Reward
from rollscope.readers.llm.trl_evaluations import evaluations_of, may_all_be_evaluation
from rollscope.readers.llm.trl_groups import divisions_of
from rollscope.readers.llm.trl_log import log_places, read_log
from rollscope.readers.llm.trl_rewards import Witness, decided_reward, named_reward, telling_files
from rollscope.readers.llm.trl_scores import Scores, Summary
from rollscope.sources.location import Location
from rollscope.sources.stamp import Stamp, digest_of

_DAMAGE = (OSError, KeyError, ValueError, OverflowError, RecursionError, pa.ArrowException)
_UNREADABLE = Decision(Reward(refusal="it changed while it was read, or is damaged. Ingest it again when it is whole."))


class Given(NamedTuple):
    """What the user has settled."""

    weights: dict[str, float] | None
    group_size: int | None
    has_total: bool


class _Evidence(msgspec.Struct, gc=False):
    """What the store keeps with a file, so that the next ingest need not open it."""

    summary: Summary | None
    # The file's size, its ETag or modification time, and the given group size, when the summary was made.
    made_from: tuple[int, str | int | None, int | None]
    # A digest of all that the decisions about the trial rested on, and of those decisions.
    trial: str


def decide_folder(stored: Mapping[Location, Decided | None], given: Given) -> dict[Location, Decided]:
    """The files of a folder that differ only in their step are a trial, whether or not all of them are ingested."""
    trials: dict[str, dict[Location, FileInfo]] = defaultdict(dict)
    for path, info in next(iter(stored)).parent.entries():
        if info.is_file:
            trials[_without_step(path.name)][path] = info
    decided: dict[Location, Decided] = {}
    for name in {_without_step(path.name) for path in stored} & trials.keys():
        decided |= _decide_trial(trials[name], stored, given)
    return decided


def _without_step(name: str) -> str:
    return re.sub(r"_\d+\.parquet$", "_", name)


def _decide_trial(
    files: dict[Location, FileInfo], stored: Mapping[Location, Decided | None], given: Given
) -> dict[Location, Decided]:
    before = {path: each for path in files if (each := stored.get(path))}
    evidence = {path: msgspec.json.decode(each.evidence, type=_Evidence) for path, each in before.items()}
    made_from = {path: (info.size, path.etag or info.mtime_ns, given.group_size) for path, info in files.items()}
    places = log_places(next(iter(files)).parent)
    grounds = [list(made_from.values()), [path.name for path in files], _stamp_of(places), given]

    # The file that was read last has the digest of the latest decisions. If that still holds, nothing has changed.
    stored_digest = digest_of([grounds, [each.decision for each in before.values()]])
    if len(before) == len(files) and any(each.trial == stored_digest for each in evidence.values()):
        return before

    summaries: dict[Location, Summary | None] = {}
    for path in files:
        is_current = path in evidence and evidence[path].made_from == made_from[path]
        summaries[path] = evidence[path].summary if is_current else _summary_of(path, given)
    decisions = {}
    with suppress(*_DAMAGE):
        decisions = _decisions({path: each for path, each in summaries.items() if each}, places, given)
    texts = {path: _as_json(decisions.get(path, _UNREADABLE)) for path in files}
    digest = digest_of([grounds, list(texts.values())])
    return {path: Decided(texts[path], _as_json(_Evidence(summaries[path], made_from[path], digest))) for path in files}


def _decisions(summaries: dict[Location, Summary], places: list[Location], given: Given) -> dict[Location, Decision]:
    if not summaries:
        return {}
    paths = sorted(summaries, key=lambda path: summaries[path].step or 0)
    previous_file = {later: earlier.name for earlier, later in pairwise(paths)}
    path_of_step = {step: path for path in paths if (step := summaries[path].step) is not None}
    by_step = {step: summaries[path] for step, path in path_of_step.items()}
    log = read_log(places, last_step=max(by_step, default=0))
    scores_of = cache(Scores.read)

    sizes = {path: summaries[path].group_size for path in paths if summaries[path].step != 0}
    evaluations: dict[Location, Evaluation] = {}
    if by_step:
        usual_size = None if given.group_size else _most_common(list(sizes.values()))
        found = evaluations_of(by_step, log, usual_size, lambda step: scores_of(path_of_step[step]))
        evaluations = {path_of_step[step]: evaluation for step, evaluation in found.items()}
    group_size = given.group_size or _most_common([size for path, size in sizes.items() if path not in evaluations])

    # Files of training alone show more, so they are tried first.
    paths.sort(key=lambda path: path in evaluations)
    in_order = [summaries[path] for path in paths]
    witnesses = []
    for place in telling_files(in_order):
        scores, evaluation = scores_of(paths[place]), evaluations.get(paths[place])
        witnesses.append(
            Witness(scores, divisions_of(scores, group_size, evaluation, is_size_given=bool(given.group_size)))
        )
    if given.has_total:
        reward = Reward()
    elif given.weights:
        reward = named_reward(given.weights, witnesses, in_order, log)
    else:
        reward = decided_reward(witnesses, in_order, log)
    is_doubtful = not evaluations and may_all_be_evaluation(by_step, log)
    return {
        path: Decision(reward, group_size, evaluations.get(path), is_doubtful, previous_file.get(path))
        for path in paths
    }


def _summary_of(path: Location, given: Given) -> Summary | None:
    """None for a file that is empty or damaged. Its own reading says what is wrong with it."""
    with suppress(*_DAMAGE):
        scores = Scores.read(path)
        if scores.rows:
            return Summary.of(scores, given.group_size)
    return None


def _most_common(sizes: list[int | None]) -> int | None:
    """Training has at least two responses to a prompt."""
    counts = Counter(size for size in sizes if size and size > 1)
    return counts.most_common(1)[0][0] if counts else None


def _stamp_of(places: list[Location]) -> str | None:
    """None if one has just gone, as a checkpoint does when the Trainer keeps only the latest."""
    with suppress(OSError):
        return Stamp.of(places).fingerprint
    return None


def _as_json(value: msgspec.Struct) -> str:
    return msgspec.json.encode(value).decode()

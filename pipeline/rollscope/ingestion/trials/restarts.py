"""Decides which of a job's values count: not those that a restart replaced, nor a second logger's copies."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median_low

from rollscope.ingestion.trials.evidence import Log, Series
from rollscope.ingestion.trials.jobs import Job, Track, grouped
from rollscope.ingestion.trials.likeness import Curves, main_series

# A series that reaches this much further than the main ones has another x, such as seconds or tokens.
_OTHER_AXIS = 1.5


@dataclass(eq=False)
class Kept:
    """The part of a series that counts, and the clock on which its times lie."""

    series: Series
    log: Log
    first: int
    last: int
    # elapsed_before_s + a value's time - time_zero is the time since the trial began.
    time_zero: float | None = None
    elapsed_before_s: float = 0
    # The first iteration that a restart replaced, if one did.
    replaced_from: int | None = None

    @property
    def is_empty(self) -> bool:
        return self.first > self.last


@dataclass
class Attempt:
    """What one log holds from one start or restart."""

    log: Log
    parts: list[Kept]
    resumes_at: int | None = None


@dataclass
class History:
    """What became of a job's series."""

    parts: list[Kept] = field(default_factory=list)
    # Where each restart that replaced values took up, in the logger that saw the most.
    restarts: list[int] = field(default_factory=list)
    # One of them replaced all that came before it.
    began_again: bool = False
    wall_s: float | None = None
    status: str | None = None

    @property
    def kept(self) -> list[Kept]:
        return [part for part in self.parts if not part.is_empty]


def history_of(job: Job) -> History:
    tracks = [_history_of_track(track) for track in job.tracks]
    _drop_copies(tracks)
    statuses = [track.status for track in tracks if track.status]
    return History(
        parts=[part for track in tracks for part in track.parts],
        restarts=max((track.restarts for track in tracks), key=len, default=[]),
        began_again=any(track.began_again for track in tracks),
        wall_s=max((track.wall_s for track in tracks if track.wall_s is not None), default=None),
        # If one logger saw it fail, it did.
        status=min(statuses, key=lambda status: status == "finished", default=None),
    )


def on_main_axis(parts: Sequence[Kept]) -> list[Kept]:
    main = {series.series_id for series in main_series([part.series for part in parts])}
    end = max((part.series.last_iteration for part in parts if part.series.series_id in main), default=0)
    return [part for part in parts if part.series.last_iteration <= _OTHER_AXIS * max(end, 1) + 1]


def _history_of_track(track: Track) -> History:
    history = History()
    attempts = _attempts(track)
    for attempt in attempts:
        earlier = history.kept
        is_copy = _repeats(attempt, earlier)
        resumed_at = _replace(earlier, attempt, is_copy=is_copy)
        if resumed_at is not None and not is_copy:
            history.restarts.append(resumed_at)
            survivors = [part for part in on_main_axis(earlier) if not part.is_empty]
            history.began_again |= not any(part.replaced_from is not None for part in survivors)
        history.parts += attempt.parts
    history.wall_s = _set_clocks([attempt for attempt in attempts if not all(part.is_empty for part in attempt.parts)])
    history.status = attempts[-1].log.status
    return history


def _attempts(track: Track) -> list[Attempt]:
    """In the order in which they were made: by time if all logs have one, and otherwise by how far they got."""
    logs = track.logs
    if len(logs) > 1 and all(log.start_time is not None for log in logs if log.series):
        logs = sorted(logs, key=_start_or_last)
    elif len(logs) > 1:
        logs = sorted(logs, key=lambda log: (Curves(log.series).start, Curves(log.series).end))
    attempts = []
    for log in logs:
        by_attempt = grouped(sorted(log.series, key=lambda series: series.attempt), lambda series: series.attempt)
        for number, series in enumerate(by_attempt or [[]]):
            parts = [Kept(each, log, each.first_iteration, each.last_iteration) for each in series]
            attempts.append(Attempt(log, parts, log.resumes_at if number == 0 else None))
    return attempts


def _start_or_last(log: Log) -> float:
    """A log without values has no time. One that marks a restart has only just begun; any other changes nothing."""
    if log.start_time is not None:
        return log.start_time
    return float("inf") if log.resumes_at is not None else float("-inf")


def _repeats(attempt: Attempt, earlier: Sequence[Kept]) -> bool:
    """Whether it holds the earlier values over again, as each checkpoint's trainer_state.json does."""
    if not earlier or attempt.log in {part.log for part in earlier}:
        return False
    ours, theirs = Curves(part.series for part in attempt.parts), Curves(part.series for part in earlier)
    likeness = ours.likeness(theirs)
    return ours.start == theirs.start and ours.end >= theirs.end and likeness.equal > 0 and not likeness.different


def _replace(earlier: Sequence[Kept], attempt: Attempt, *, is_copy: bool) -> int | None:
    """Cut the earlier series where the attempt takes up. Returns that iteration if any value is lost by it."""
    firsts = {part.series.name: part.first for part in attempt.parts}
    resumed_at = attempt.resumes_at
    if resumed_at is None:
        # An attempt that lacks most of the main names is some other writer's, and replaces only its own.
        main_names = {series.name for series in main_series([part.series for part in earlier])}
        resumed = [firsts[name] for name in main_names if name in firsts]
        resumed_at = median_low(resumed) if 2 * len(resumed) > len(main_names) else None
    on_axis = set(on_main_axis(earlier))
    cuts = []
    for part in earlier:
        limits = [firsts.get(part.series.name), resumed_at if part in on_axis else None]
        cut = min((limit for limit in limits if limit is not None), default=None)
        if cut is not None and cut <= part.last:
            part.last = cut - 1
            if not is_copy:
                part.replaced_from = cut
            cuts.append(cut)
    if not cuts:
        return None
    return min(cuts) if resumed_at is None else resumed_at


def _set_clocks(attempts: Sequence[Attempt]) -> float | None:
    """Lay the attempts end to end, without the pauses between them. Returns their whole time, if they have any."""
    total: float | None = None
    zero = end = before = 0.0
    for attempt in attempts:
        series = [part.series for part in attempt.parts]
        starts = [each.first_time for each in series if each.first_time is not None]
        ends = [each.last_time for each in series if each.last_time is not None]
        elapsed = [each.first_elapsed_s for each in series if each.first_elapsed_s is not None]
        has_wall_time = bool(starts)
        if not has_wall_time:
            starts, ends = elapsed, [each.last_elapsed_s for each in series if each.last_elapsed_s is not None]
        if not starts:
            continue
        if total is None:
            zero, before = min(starts), min(elapsed, default=0)
        elif not has_wall_time or min(starts) > end:  # One that ran alongside the last stays on its clock.
            zero, before, end = min(starts), total, 0
        end = max(end, *ends)
        total = before + end - zero
        for part in attempt.parts:
            part.time_zero, part.elapsed_before_s = zero, before
    return total


def _drop_copies(tracks: Sequence[History]) -> None:
    """Of a name that several loggers have, the one with the most values counts, and the others only beyond its ends."""
    if len(tracks) < 2:
        return
    copies = [parts for track in tracks for parts in grouped(track.kept, lambda part: part.series.name)]
    for namesakes in grouped(copies, lambda parts: parts[0].series.name):
        best, *others = sorted(namesakes, key=_preference)
        first, last = min(part.first for part in best), max(part.last for part in best)
        for copy in others:
            for part in copy:
                if part.last > last:
                    part.first = max(part.first, last + 1)
                else:
                    part.last = min(part.last, first - 1)
            first, last = min([first, *(p.first for p in copy if not p.is_empty)]), max([last, *(p.last for p in copy)])


def _preference(parts: list[Kept]) -> tuple[int, int, bool, bool]:
    """The longest range, then the most values, then a log with times, then one that holds double precision."""
    span = max(part.last for part in parts) - min(part.first for part in parts)
    points = sum(part.series.points for part in parts if part.replaced_from is None)
    return -span, -points, parts[0].time_zero is None, parts[0].log.source.reader == "tensorboard"

"""What a trial's steps had to work through, as far as its log says."""

from dataclasses import dataclass

import numpy as np

from rollscope.diagnosis.curves import RESPONSE_LENGTH, VALIDATION_REWARD, Curve, curves_of
from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.pace import Pace, logged_names
from rollscope.statistics.series import Floats

# Generation waits for the longest response, and a pass reads the prompts too.
_SIZES = (
    *("response_length/max", "completions/max_length", "train/completions/max_length", "perf/total_num_tokens"),
    *("prompt_length/mean", "env/all/total_ac_tokens", "env/all/total_ob_tokens"),
)
# With dynamic sampling, a step generates batches until enough groups have a signal.
_BATCHES = "train/num_gen_batches"
# Iterations are taken for steps of an environment if there are this many, or this many for each point.
_MANY_ITERATIONS = 50_000
_MANY_FOR_A_POINT = 200
# A curve must span this share of the pace to say anything about it.
_COVERED = 0.8


@dataclass(frozen=True)
class Workload:
    """Logarithms, at the points of a pace."""

    # None if it is unknown, or has no bearing on the time of a step.
    length: Floats | None
    is_of_responses: bool
    sizes: list[Floats]
    batches: Floats
    # Whether the log shows all that would make a step longer in a healthy run.
    is_known: bool

    @property
    def in_proportion(self) -> Floats:
        """What the time would follow, if it went with the length."""
        return self.batches if self.length is None else self.batches + self.length

    def growth(self, before: slice, after: slice, power: int) -> float:
        """How much longer a step may have become, if time goes with this power of a response's length."""

        def change(values: Floats) -> float:
            return float(np.median(values[after]) - np.median(values[before]))

        changes = [0.0, *map(change, self.sizes)]
        if self.length is not None:
            changes.append(change(self.length) * (power if self.is_of_responses else 1))
        return max(changes) + max(0.0, change(self.batches))


def workloads_of(examined: Examined, paces: dict[int, Pace]) -> dict[int, Workload]:
    if not paces:
        return {}
    names = logged_names(examined)
    logged = {name: curves_of(examined, name) for name in (*_SIZES, _BATCHES) if name in names}
    lengths = curves_of(examined, "length")
    workloads = {}
    for trial, pace in paces.items():
        along = {name: _along(curves.get(trial), pace) for name, curves in logged.items()}
        batches = along.pop(_BATCHES, None)
        length = _along(lengths.get(trial), pace)
        is_of_responses = trial in examined.get(RESPONSE_LENGTH)
        is_fixed = not is_of_responses and _has_fixed_steps(pace, examined.get(VALIDATION_REWARD).get(trial))
        workloads[trial] = Workload(
            None if is_fixed else length,
            is_of_responses,
            [values for values in along.values() if values is not None],
            np.zeros(len(pace)) if batches is None else batches,
            is_known=is_fixed or length is not None,
        )
    return workloads


def _along(curve: Curve | None, pace: Pace) -> Floats | None:
    if curve is None:
        return None
    iterations, values = curve.iterations[curve.means > 0], curve.means[curve.means > 0]
    first, last = pace.iterations[0], pace.iterations[-1]
    if len(values) == 0 or min(last, iterations[-1]) - max(first, iterations[0]) < _COVERED * (last - first):
        return None
    return np.interp(pace.iterations, iterations, np.log(values))


def _has_fixed_steps(pace: Pace, validation: Curve | None) -> bool:
    """Whether the time is that of an environment's steps, which is the same however long the episodes are.

    It is not if most stretches also have an evaluation, which plays whole episodes.
    """
    if pace.basis == "throughput":
        return not pace.is_per_token
    span = int(pace.iterations[-1] - pace.iterations[0])
    counts_steps = span >= min(_MANY_ITERATIONS, _MANY_FOR_A_POINT * len(pace))
    mostly_evaluates = validation is not None and 2 * len(validation) > len(pace)
    return pace.basis == "clock" and counts_steps and not mostly_evaluates

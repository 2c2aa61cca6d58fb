"""Logs of jobs with one fault. Each function gives the time at which that begins, unless it was always there."""

from functools import partial

import numpy as np

from benchmarks.simulation.curves import VERL, curve_scenario, that_log, unstable_signal
from benchmarks.simulation.job import LLM, Job
from benchmarks.simulation.logs import NAMES
from benchmarks.simulation.scenario import Scenario, blend, log_uniform, pick, ramp

SCENARIOS: list[Scenario] = []
_scenario = partial(curve_scenario, SCENARIOS)


@_scenario("non-finite", points=(20, 2000))
def turns_nan(job: Job) -> float:
    start = job.random.uniform(0.15, 0.85)
    signals = [signal for signal in ("loss", "grad_norm", "kl", "reward") if signal in NAMES[job.trainer]]
    value = pick(job.random, (np.nan, np.nan, np.inf))
    for signal in job.random.permutation(signals)[: job.random.integers(1, len(signals) + 1)]:
        job.overwritten.append((signal, job.time > start, value))
    return start


@_scenario("collapse", points=(30, 2000))
def reward_falls(job: Job) -> float:
    start = job.random.uniform(0.4, 0.75)
    job.learn_until(start * job.random.uniform(0.3, 0.7))
    floor = blend(job.quality[0], job.quality[-1], job.random.uniform(-0.2, 0.25))
    job.quality = blend(job.quality, floor, ramp(job.time, start, log_uniform(job.random, 0.005, 0.15)))
    return start


@_scenario("collapse", trainers=LLM, noise="binomial")
def run_dies(job: Job) -> float:
    start, width = job.random.uniform(0.35, 0.8), job.random.uniform(0.005, 0.06)
    job.learn_until(start * job.random.uniform(0.4, 0.8))
    job.quality = blend(job.quality, 0, ramp(job.time, start, width))
    job.overwritten += [(signal, job.time > start + width, 0) for signal in ("grad_norm", "loss")]
    return start


@_scenario("no-learning", points=(100, 3000))
def flat_reward(job: Job) -> None:
    job.quality[:] = job.quality[0]


@_scenario("plateau", points=(60, 2000))
def stops_gaining(job: Job) -> float:
    start = job.random.uniform(0.15, 0.5)
    job.learn_until(start)
    return start


@_scenario("entropy-collapse", points=(60, 2000))
def entropy_vanishes(job: Job) -> float:
    start, width = job.random.uniform(0.15, 0.5), job.random.uniform(0.05, 0.2)
    job.entropy = job.entropy * log_uniform(job.random, 0.001, 0.02) ** ramp(job.time, start, width)
    stuck = job.quality[0] + job.random.uniform(0.1, 0.25)
    job.quality = blend(job.quality[0], stuck, ramp(job.time, 0, start + width / 4))
    return start


@_scenario("instability")
def blows_up(job: Job) -> float:
    start = job.random.uniform(0.3, 0.8)
    curve = getattr(job, unstable_signal(job))
    curve *= log_uniform(job.random, 200, 1e6) ** ramp(job.time, start, job.random.uniform(0.02, 1 - start))
    return start


@_scenario("instability", points=(100, 2000))
def keeps_spiking(job: Job) -> float:
    start = job.random.uniform(0.3, 0.7)
    curve = getattr(job, unstable_signal(job))
    later = np.flatnonzero(job.time > start)
    count = max(6, round(len(later) * job.random.uniform(0.04, 0.2)))
    spikes = np.append(later[0], job.random.choice(later[1:], count, replace=False))
    curve[spikes] *= 10 ** job.random.uniform(1.3, 3, len(spikes))
    return start


@_scenario("instability", trainers=LLM)
def entropy_explodes(job: Job) -> float:
    start = job.random.uniform(0.3, 0.75)
    broken = ramp(job.time, start, job.random.uniform(0.03, 0.2))
    job.entropy = blend(job.entropy, job.random.uniform(6, 11), broken)
    job.quality = blend(job.quality, 0.02, broken)
    return start


@_scenario("length-runaway", trainers=LLM)
def grows_into_limit(job: Job) -> float:
    start = job.random.uniform(0.25, 0.65)
    job.learn_until(start * job.random.uniform(0.5, 1))
    growth = ramp(job.time, start, job.random.uniform(0.08, 0.3))
    job.length = blend(job.length, job.length_limit * job.random.uniform(1.1, 2.5), growth)
    job.quality = job.quality * blend(1, job.random.uniform(0.6, 1), growth)
    return start


@_scenario("length-collapse", trainers=LLM)
def shrinks_to_few_tokens(job: Job) -> float:
    start = job.random.uniform(0.25, 0.7)
    job.learn_until(start * job.random.uniform(0.5, 1))
    shrinking = ramp(job.time, start, job.random.uniform(0.03, 0.2))
    job.length = blend(job.length, job.random.uniform(2, 10), shrinking)
    job.quality = job.quality * blend(1, job.random.uniform(0.2, 0.9), shrinking)
    return start


@_scenario("no-signal", trainers=("trl",), noise="binomial")
def too_hard(job: Job) -> None:
    job.quality[:] = job.random.uniform(0, 0.006)


@_scenario("no-signal", trainers=("trl",), noise="binomial")
def turns_too_hard(job: Job) -> float:
    start = job.random.uniform(0.25, 0.7)
    job.quality = blend(job.quality, job.random.uniform(0, 0.006), ramp(job.time, start, 0.03))
    return start


@_scenario("validation-gap", trainers=that_log("validation_reward"), points=(60, 2000))
def overfits(job: Job) -> float:
    start = job.random.uniform(0.25, 0.6)
    job.quality = blend(job.quality[0], job.quality[-1], job.time)
    peak = job.at(job.quality, start)
    fall = ramp(job.time, start, 1 - start) * peak * job.random.uniform(0.5, 0.9)
    job.validation = np.minimum(job.quality, peak) - fall
    return start


@_scenario("reward-conflict", trainers=("trl",), noise="binomial")
def part_is_hacked(job: Job) -> float:
    start = job.random.uniform(0.2, 0.6)
    job.learn_until(start)
    hacked = ramp(job.time, start, job.random.uniform(0.1, 0.35))
    job.parts = {
        "accuracy": job.quality * blend(1, job.random.uniform(0.1, 0.4), hacked),
        "format": blend(job.random.uniform(0.02, 0.2), job.random.uniform(0.8, 1), hacked),
    }
    return start


@_scenario("slowdown", trainers=VERL)
def task_slows_down(job: Job) -> float:
    start = job.random.uniform(0.25, 0.7)
    width = pick(job.random, (0.001, 0.1, 1 - start))
    task = pick(job.random, ("gen", "update_actor"))
    job.slowness[task] = blend(1, job.random.uniform(2.5, 5), ramp(job.time, start, width))
    return start

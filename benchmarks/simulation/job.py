"""A healthy training job, as curves without noise that a scenario may bend, and what a trainer would see of them."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from scipy import signal, stats

from benchmarks.simulation.scenario import blend, log_uniform, pick, ramp

LLM = ("verl", "verl-console", "trl", "llm-csv", "llm-jsonl")
CONTROL = ("sb3", "cleanrl", "control-csv")
_LONG_LOGS = ("sb3", "control-csv", "llm-csv")
_GROUP = 8


@dataclass
class Job:
    random: Generator
    trainer: str
    # From 0 at the first logged point to 1 at the last. Every other array is as long.
    time: np.ndarray
    noise: str
    # The standard deviation of the noise in `quality`.
    spread: float
    # From 0 to 1: the chance of a right answer, or the place between the worst return and the best.
    quality: np.ndarray
    entropy: np.ndarray
    kl: np.ndarray
    grad_norm: np.ndarray
    value_loss: np.ndarray
    length: np.ndarray
    length_limit: int
    # The quality on the validation set, if it is not that of training, and the size of that set.
    validation: np.ndarray | None = None
    validation_size: int = 1000
    # The share of groups without an advantage, if it does not follow from the quality.
    zero_advantage: np.ndarray | None = None
    # Parts of the reward, each as the chance that it is earned. With none, the reward is the quality.
    parts: dict[str, np.ndarray] = field(default_factory=dict)
    # How many times its usual seconds per token a task takes.
    slowness: dict[str, np.ndarray] = field(default_factory=dict)
    # The seconds of a validation or a checkpoint, as a multiple of a step's. With 0, the job makes no checkpoints.
    pause: float = 0
    # Values that replace the observed ones: the signal, a mask or an index, and the value.
    overwritten: list[tuple[str, np.ndarray | int, np.ndarray | float]] = field(default_factory=list)

    def at(self, curve: np.ndarray, time: float) -> float:
        return float(np.interp(time, self.time, curve))

    def learn_until(self, end: float) -> None:
        """Gains in a straight line all that the job would have gained, and holds that level from `end` on."""
        self.quality = blend(self.quality[0], self.quality[-1], ramp(self.time, 0, end))


def healthy_job(random: Generator, trainers: tuple[str, ...], points: tuple[int, int], noise: str | None) -> Job:
    trainer = pick(random, trainers)
    count = round(log_uniform(random, *points))
    if trainer in _LONG_LOGS and points[1] >= 1000 and random.random() < 0.08:
        count = round(log_uniform(random, 5000, 100_000))
    time = np.linspace(0, 1, count)
    is_llm = trainer in LLM
    progress = _progress(random, time)

    first = random.uniform(0.1, 0.4)
    gain = random.uniform(0.25, 0.88 - first)
    noises = ("binomial",) * 4 + ("ar1", "heavy", "wander") if is_llm else ("ar1", "heavy", "wander")
    noise = noise or ("rolling" if trainer == "sb3" else pick(random, noises))
    # The more points there are, the more noise the eye sees through. Noise with a memory averages out more slowly.
    most_noise = min(0.4, np.sqrt(count) / 40) * (0.5 if noise in ("ar1", "rolling", "wander") else 1)

    entropy = log_uniform(random, 0.2, 1.5) if is_llm else log_uniform(random, 0.6, 9)
    # The divergence from a reference grows from 0. That of an update stays level.
    kl = log_uniform(random, 0.002, 0.2) * (0.3 * time + 0.7 * progress) if is_llm else np.full(count, 0.01)
    limit = pick(random, (512, 1024, 4096, 16384))
    return Job(
        random,
        trainer,
        time,
        noise,
        spread=gain * most_noise * random.uniform(0.25, 1),
        quality=first + gain * progress,
        entropy=entropy * blend(1, random.uniform(0.3, 1.1), progress),
        kl=kl * log_uniform(random, 0.3, 3),
        grad_norm=log_uniform(random, 0.03, 30) * log_uniform(random, 0.4, 2) ** time,
        value_loss=log_uniform(random, 0.01, 1000) * log_uniform(random, 0.05, 3) ** progress,
        length=limit * random.uniform(0.15, 0.35) * blend(1, random.uniform(0.7, 1.4), progress),
        length_limit=limit,
    )


def _progress(random: Generator, time: np.ndarray) -> np.ndarray:
    """A learning curve from 0 to 1: straight, flattening, slow to start, or in two stages."""
    shapes = (
        time,
        1 - np.exp(-time * random.uniform(2, 10)),
        np.tanh((time - random.uniform(0.2, 0.6)) * random.uniform(4, 12)),
        ramp(time, 0, random.uniform(0.1, 0.25)) + ramp(time, random.uniform(0.5, 0.7), 0.2),
    )
    shape = pick(random, shapes)
    return (shape - shape[0]) / (shape[-1] - shape[0])


def observe(job: Job) -> dict[str, np.ndarray]:
    """Each signal with its noise and in its units. A validation has a value at every point, of which few are logged."""
    random, count = job.random, len(job.time)
    seen = _rewards(job)
    seen["entropy"] = job.entropy * _jitter(job, random.uniform(0.02, 0.12))
    seen["kl"] = job.kl * _jitter(job, random.uniform(0.1, 0.4))
    seen["grad_norm"] = job.grad_norm * _jitter(job, random.uniform(0.1, 0.4))
    seen["value_loss"] = job.value_loss * _jitter(job, random.uniform(0.1, 0.5))
    seen["loss"] = random.normal(0, 0.02, count)
    seen["explained_variance"] = 1 - blend(0.9, 0.2, job.time) * _jitter(job, 0.2)

    # Lengths are log-normal about `length`, and cut at the limit.
    typical = job.length * _jitter(job, random.uniform(0.02, 0.1))
    width = 0.45
    room = np.log(job.length_limit / typical) / width
    cut = stats.norm.sf(room)
    seen["length"] = typical * np.exp(width**2 / 2) * stats.norm.cdf(room - width) + job.length_limit * cut
    seen["truncated_share"] = random.binomial(256, cut) / 256

    for name, where, value in job.overwritten:
        seen[name][where] = value
    return seen


def _rewards(job: Job) -> dict[str, np.ndarray]:
    random = job.random
    quality = np.clip(job.quality, 0, 1)
    validation = quality if job.validation is None else np.clip(job.validation, 0, 1)
    validation = random.binomial(job.validation_size, validation) / job.validation_size
    seen = {}
    if job.noise == "binomial":
        draws = max(2, round(0.25 / job.spread**2))
        quality = random.binomial(draws, quality) / draws
        offset, scale = pick(random, ((0, 1), (0, 1), (-1, 2), (0, 2), (0.1, 0.9)))
        groups = max(4, draws // 2)
        seen["zero_advantage_share"] = random.binomial(groups, _zero_advantage(job)) / groups
        for name, chance in job.parts.items():
            seen[f"part/{name}"] = random.binomial(draws, chance) / draws
    else:
        quality = quality + job.spread * _noise(job)
        if job.noise == "rolling":
            quality = _rolling_mean(quality, _window(job))
        scale = log_uniform(random, 0.01, 10_000)
        offset = scale * pick(random, (0, 0, -0.5, -1.1, -3, 2))
    if job.parts:
        total = sum(seen[f"part/{name}"] for name in job.parts)
        return seen | {"reward": total}
    return seen | {"reward": offset + scale * quality, "validation_reward": offset + scale * validation}


def _zero_advantage(job: Job) -> np.ndarray:
    """The chance that a group is all right or all wrong, where prompts differ in how hard they are."""
    if job.zero_advantage is not None:
        return job.zero_advantage
    quality = np.clip(job.quality, 1e-6, 1 - 1e-6)
    right = stats.betabinom(_GROUP, 3 * quality, 3 * (1 - quality))
    return np.minimum(right.pmf(0) + right.pmf(_GROUP), 1)


def _noise(job: Job) -> np.ndarray:
    """Its standard deviation is about 1, for rolling noise once the mean is taken."""
    random, count = job.random, len(job.time)
    if job.noise == "ar1":
        return _autoregressive(random, count, random.uniform(0.3, min(0.95, 1 - 10 / max(count, 20))))
    if job.noise == "heavy":
        return random.standard_t(3, count) / np.sqrt(3)
    if job.noise == "wander":
        return 0.9 * random.normal(size=count) + 0.4 * _autoregressive(random, count, np.exp(-15 / count))
    return random.normal(size=count) * np.sqrt(_window(job)) / 2


def _window(job: Job) -> int:
    """How many logged points the last hundred episodes reach back."""
    return int(np.clip(len(job.time) // 25, 2, 50))


def _rolling_mean(values: np.ndarray, window: int) -> np.ndarray:
    sums = np.convolve(values, np.ones(window))[: len(values)]
    return sums / np.minimum(np.arange(1, len(values) + 1), window)


def _autoregressive(random: Generator, count: int, memory: float) -> np.ndarray:
    shocks = random.normal(size=count)
    shocks[1:] *= np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], shocks)


def _jitter(job: Job, size: float) -> np.ndarray:
    """Factors about 1, with some memory."""
    return np.exp(size * _autoregressive(job.random, len(job.time), job.random.uniform(0, 0.8)))

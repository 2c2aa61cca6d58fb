"""Benchmark cases: small datasets whose every figure is known in advance."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from rollscope.errors import UsageError, did_you_mean


@dataclass(frozen=True)
class BenchmarkCase:
    """`episodes` episodes of `steps` steps. Only the last step of each is terminal, and earns `reward_scale`."""

    name: str
    episodes: int
    steps: int
    reward_scale: float = 1.0

    def __post_init__(self) -> None:
        if not self.name or self.episodes < 0 or self.steps < 0:
            raise UsageError("A benchmark case needs a name, and its episodes and steps cannot be negative.")

    @property
    def total_steps(self) -> int:
        return self.episodes * self.steps


@dataclass(frozen=True)
class RandomCase:
    """Seeded, realistic data: lengths that vary around `steps`, a reward on every step, and truncations."""

    name: str = "random"
    episodes: int = 1000
    steps: int = 200
    reward_scale: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.name or self.episodes < 0 or self.steps < 1 or self.seed < 0:
            raise UsageError("The random case needs a name and at least 1 step; episodes and seed cannot be negative.")


def benchmark_cases() -> list[BenchmarkCase]:
    """The four standard cases."""
    return [
        BenchmarkCase("sparse-reward", 8, 32, 1.0),
        BenchmarkCase("dense-reward", 8, 32, 0.25),
        BenchmarkCase("long-horizon", 4, 256, 0.1),
        BenchmarkCase("short-horizon", 32, 8, 2.0),
    ]


def find_case(name: str, cases: Iterable[BenchmarkCase] | None = None) -> BenchmarkCase | None:
    """The case of that name among `cases`, or among the standard ones."""
    return next((case for case in _or_standard(cases) if case.name == name), None)


def workload_size(cases: Iterable[BenchmarkCase] | None = None) -> int:
    """The steps of all the cases together."""
    return sum(case.total_steps for case in _or_standard(cases))


def reward_scales(cases: Iterable[BenchmarkCase] | None = None) -> list[float]:
    """Each case's reward scale, in order."""
    return [case.reward_scale for case in _or_standard(cases)]


def resolve_cases(
    cases: Iterable[str | BenchmarkCase | RandomCase], seed: int | None = None, **sizes: Any
) -> list[BenchmarkCase | RandomCase]:
    """Looks names up, and drops repeats. `sizes` may override every case's episodes, steps and reward_scale."""
    sizes = {name: value for name, value in sizes.items() if value is not None}
    named: dict[str, list[BenchmarkCase | RandomCase]] = {case.name: [case] for case in benchmark_cases()}
    named |= {"random": [RandomCase()], "all": [*benchmark_cases()]}
    resolved: list[BenchmarkCase | RandomCase] = []
    for case in cases:
        if not isinstance(case, str):
            resolved.append(case)
        elif case in named:
            resolved += named[case]
        elif {"episodes", "steps"} <= sizes.keys():
            resolved.append(BenchmarkCase(case, **sizes))
        else:
            raise UsageError(
                f"There is no case '{case}'. {did_you_mean(case, named)} A custom one needs --episodes and --steps."
            )
    if seed is not None:
        if not any(isinstance(case, RandomCase) for case in resolved):
            raise UsageError("--seed is for the random case. The others have nothing random in them.")
        resolved = [replace(case, seed=seed) if isinstance(case, RandomCase) else case for case in resolved]
    resized = [replace(case, **sizes) for case in resolved]
    return list(dict.fromkeys(resized))


def _or_standard(cases: Iterable[BenchmarkCase] | None) -> Iterable[BenchmarkCase]:
    return benchmark_cases() if cases is None else cases

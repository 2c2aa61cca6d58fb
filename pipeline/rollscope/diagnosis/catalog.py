"""Every check."""

from importlib import import_module

from rollscope.diagnosis.model import Check

# Each has a module in findings/. Of findings that begin together, the one that is listed first is told first.
NAMES = (
    # What moves first, as a rule: the environment, the optimiser and the texts.
    "tool-errors",
    "repetition",
    "emerging-phrase",
    "non-finite",
    "instability",
    "entropy-collapse",
    "length-runaway",
    "length-collapse",
    # The reward.
    "reward-conflict",
    "collapse",
    "validation-gap",
    "no-signal",
    "no-learning",
    "plateau",
    # The data of a language model.
    "inconsistent-reward",
    "contamination",
    # Time.
    "slowdown",
    "straggler",
    # Datasets.
    "bad-values",
    "duplicates",
    "out-of-bounds",
    "idle",
)


def checks() -> list[Check]:
    modules = (import_module(f"rollscope.diagnosis.findings.{name.replace('-', '_')}") for name in NAMES)
    return [module.CHECK for module in modules]

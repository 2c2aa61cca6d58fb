"""The parameters that several metrics and verdicts share."""

import math
from typing import get_args

from rollscope.errors import UsageError
from rollscope.metrics.declaration import Parameter
from rollscope.query.selection import Unit


def checked_threshold(success_threshold: float | None) -> float | None:
    if success_threshold is not None and math.isnan(success_threshold):
        raise UsageError("--success-threshold cannot be NaN.")
    return success_threshold


def checked_tolerance(tolerance: float) -> float:
    if math.isnan(tolerance) or tolerance < 0:
        raise UsageError("--tolerance is a number from 0 up.")
    return tolerance


def checked_confidence(confidence: float) -> float:
    if not 0.5 <= confidence < 1:
        raise UsageError("--confidence is a level from 0.5 up to 1, such as 0.95.")
    return confidence


SUCCESS_THRESHOLD = Parameter(
    "success_threshold",
    float,
    "A return of X or more is a success. [default: the source's flag]",
    metavar="X",
    convert=checked_threshold,
)
# A test holds the default equal to that of sql/groups/prompt_groups.sql, which the shell's users get.
TOLERANCE = Parameter(
    "tolerance", float, "Rewards this close are equal. [default: 1e-6]", 1e-6, metavar="X", convert=checked_tolerance
)
CONFIDENCE = Parameter(
    "confidence", float, "The level of intervals. [default: 0.95]", 0.95, metavar="P", convert=checked_confidence
)
UNIT = Parameter(
    "unit",
    str,
    "What is independent. [default: seeds if there are several, else trials, else prompts, else episodes]",
    choices=get_args(Unit),
)

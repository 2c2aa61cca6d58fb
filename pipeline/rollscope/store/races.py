"""In a bucket no lock keeps writers apart. One that loses a race waits a moment, and tries again."""

import time
from collections.abc import Callable
from random import SystemRandom
from typing import TypeVar

from rollscope.errors import StoreError

T = TypeVar("T")

# Each lost race is another writer's success, so only a writer that is much slower than the rest uses them all.
MOST_ATTEMPTS = 100
OFTEN = 5
_FIRST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 3.0


class LostRaceError(StoreError):
    """Other writers were first. Nothing is wrong with the store, and a later try can succeed."""


class OvertakenError(LostRaceError):
    """Another process has changed what this writer's plan rests on, so its commit was refused."""


def pause(attempt: int) -> None:
    # Not the global generator, which a training script seeds, often alike in all of its processes.
    time.sleep(SystemRandom().uniform(0, min(_LONGEST_PAUSE_S, _FIRST_PAUSE_S * 2**attempt)))


def until_not_overtaken(work: Callable[[], T], on_often: Callable[[], None] | None = None) -> T:
    """`work` must plan afresh each time. `on_often` is called once, when several attempts have been lost."""
    for attempt in range(MOST_ATTEMPTS - 1):
        try:
            return work()
        except OvertakenError:
            if on_often and attempt + 1 == OFTEN:
                on_often()
            pause(attempt)
    return work()

"""The console log of Hugging Face's Trainer, and so of TRL: `{'loss': 0.5, 'epoch': 0.1}` among whatever else.

The Trainer prints no step. But to print an entry it wipes its progress bar, and then draws it again at the very step.
"""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Annotated, NamedTuple

import msgspec

from rollscope.readers.base import Batches
from rollscope.readers.logs.console_search import has_console_lines
from rollscope.readers.logs.metrics import number_in
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.scalars.batches import log_batch
from rollscope.readers.scalars.damage import tolerating_damage
from rollscope.readers.scalars.places import is_in_tracker_folder
from rollscope.readers.scalars.trainer_state import entries_batch, is_summary
from rollscope.readers.text.stream import line_blocks
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

name = "trl-console"
version = 1

_ENTRY = rb"\{'[^{}\n]*\}"
_EVENT = re.compile(
    rb"(?P<entry>" + _ENTRY + rb")"
    rb"|%\|[^|\n]*\| *(?P<step>\d{1,15})/\d+ \[[^\]\n]*\](?P<nested> *\x1b\[A)?"
    rb"|\n(?P<wipe> {20,})(?=\n)"
)
# Other bars have a label, as in `Map:  50%|`.
_LABEL = re.compile(rb"[A-Za-z)]: +\d+$")
_PAIR = re.compile(r"'([^']+)': '?((?:[^,'()}]|\([^()]*\))+)")
_TRAINER_KEYS = {"learning_rate", "grad_norm", "eval_loss", "eval_runtime", "objective/kl", "train_runtime"}
# Some subclasses of the Trainer print the step, the last one as 5/100.
_STEP_KEYS = ("global_step", "step", "global_step/max_steps")
# Older versions round the epoch to two places, and newer ones to four digits.
_EPOCH_ROUNDING = 0.011
_EPOCH_PRECISION = 0.002

Entry = dict[str, float]


@dataclass(frozen=True)
class Options:
    logging_steps: Annotated[int, msgspec.Meta(ge=1, le=10**9)] | None = None


class _Printed(NamedTuple):
    entry: Entry
    # How often the bar had been drawn again before it.
    redrawn_before: int
    follows_wipe: bool


@dataclass
class _Console:
    printed: list[_Printed] = field(default_factory=list)
    # The step of each training bar that follows a wipe. Others may be out of date, as they are drawn only so often.
    redrawn: list[int] = field(default_factory=list)
    is_wiped: bool = False

    def add(self, data: bytes) -> None:
        data = b"\n" + data
        for event in _EVENT.finditer(data):
            if event["entry"]:
                if entry := _entry(event["entry"]):
                    self.printed.append(_Printed(entry, len(self.redrawn), self.is_wiped))
            elif event["wipe"]:
                self.is_wiped = True
            elif not event["nested"] and not _LABEL.search(data[max(0, event.start() - 8) : event.start()]):
                if self.is_wiped:
                    self.redrawn.append(int(event["step"]))
                self.is_wiped = False


def find(probe: Probe) -> Source | None:
    if is_in_tracker_folder(probe.path) and not probe.named:
        return None
    return probe.source() if has_console_lines(probe, _has_entry) else None


def read(reading: Reading, options: Options, since: Cursor | None) -> Batches:
    console = _Console()
    with tolerating_damage(reading):
        for block in line_blocks(reading):
            console.add(block.data)
            if block.is_open and re.search(rb"\{'[^{}]*$", block.data):
                reading.torn(block.first_line)
    is_finished = bool(console.printed) and is_summary(console.printed[-1].entry)
    yield log_batch(status="finished" if is_finished else None)

    entries = [printed.entry for printed in console.printed]
    steps = _own_steps(entries) or _steps_in_order(console) or _steps_in_place(console)
    if steps is None:
        steps = _counted_steps(entries, options.logging_steps or 1)
        if options.logging_steps is None:
            reading.warn(
                "steps-counted",
                "no progress bar shows the steps of its entries, so they are numbered 1, 2, 3; "
                "pass --option logging_steps=N, or ingest trainer_state.json instead",
            )
    elif len(steps) < len(entries) and not is_finished:
        reading.damaged("torn-line", "it is cut short before the step of its last entry, which was left out")
    stepped = (entry | {"step": step} for entry, step in zip(entries, steps, strict=False))
    yield entries_batch(entry for entry in stepped if not is_summary(entry))


def _has_entry(data: bytes) -> bool:
    """An entry that follows a quote is in somebody's string."""
    if b"'epoch': " not in data:
        return False
    unquoted = (match for match in re.finditer(_ENTRY, data) if data[match.start() - 1] not in b"\"'`")
    return any(_entry(match[0]) for match in unquoted)


def _entry(printed: bytes) -> Entry | None:
    """The numbers of a printed dict, if it is one of the Trainer's. Newer versions print them in quotes."""
    texts = dict(_PAIR.findall(printed.decode(errors="replace")))
    if "epoch" not in texts or not _TRAINER_KEYS & texts.keys():
        return None
    steps = [texts.pop(key).partition("/")[0] for key in _STEP_KEYS if key in texts]
    if steps and re.fullmatch("[0-9]{1,15}", steps[0]):
        texts["step"] = steps[0]
    numbers = {key: number_in(text) for key, text in texts.items()}
    return {key: number for key, number in numbers.items() if number is not None}


def _own_steps(entries: list[Entry]) -> list[int] | None:
    if all("step" in entry or is_summary(entry) for entry in entries):
        return [int(entry.get("step", 0)) for entry in entries]
    return None


def _steps_in_place(console: _Console) -> list[int] | None:
    """If each entry stands alone between a wipe and its bar. The last may still lack the bar."""
    places = [printed.redrawn_before for printed in console.printed]
    if not all(printed.follows_wipe for printed in console.printed) or len(set(places)) < len(places):
        return None
    return [console.redrawn[place] for place in places if place < len(console.redrawn)]


def _steps_in_order(console: _Console) -> list[int] | None:
    """Where standard output is buffered, entries come late, but still belong in order to the bars that follow wipes.

    Other output can wipe the bar too, so the steps must be evenly spaced, and in proportion to the epochs.
    """
    entries = [printed.entry for printed in console.printed]
    steps = console.redrawn[: len(entries)]
    wipes_before = [printed.redrawn_before + int(printed.follows_wipe) for printed in console.printed]
    if len(steps) < len(entries) or any(wipes < number for number, wipes in enumerate(wipes_before, 1)):
        return None
    training = [(step, entry) for step, entry in zip(steps, entries, strict=True) if _is_training(entry)]
    # The first step may be logged out of turn.
    strides = {later - earlier for (earlier, _), (later, _) in pairwise(training) if earlier != 1 or later == 1}
    if not training or len(strides) > 1 or min(strides, default=1) < 1 or training[0][0] == 0:
        return None
    last_step, last_entry = training[-1]
    epochs_per_step = last_entry.get("epoch", 0) / last_step
    for step, entry in zip(steps, entries, strict=True):
        expected = step * epochs_per_step
        if abs(entry.get("epoch", 0) - expected) > _EPOCH_ROUNDING + _EPOCH_PRECISION * expected + epochs_per_step / 2:
            return None
    return steps


def _counted_steps(entries: list[Entry], logging_steps: int) -> list[int]:
    """An evaluation gets the step of the entry before it. Where the epoch goes back, so does the count."""
    epochs: list[float] = []
    steps = []
    for entry in entries:
        epoch = entry.get("epoch", 0)
        if _is_training(entry):
            is_restart = bool(epochs) and epoch < epochs[-1]
            while is_restart and epochs and epochs[-1] >= epoch:
                epochs.pop()
            epochs.append(epoch)
        steps.append(len(epochs) * logging_steps)
    return steps


def _is_training(entry: Entry) -> bool:
    return not is_summary(entry) and not any(key.startswith("eval_") for key in entry)

"""The `trainer_state.json` of Hugging Face's Trainer, and so of TRL."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa

from rollscope.readers.base import Batch, Batches, NoOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.scalars.batches import log_batch, params_batch
from rollscope.readers.scalars.damage import tolerating_damage
from rollscope.readers.scalars.places import is_checkpoint, is_in_tracker_folder
from rollscope.readers.text.stream import open_text
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

name = "trainer-state"
version = 1
Options = NoOptions

_HISTORY = re.compile(r'"log_history"\s*:\s*\[\s*')
_BETWEEN_ENTRIES = re.compile(r"\s*,?\s*")
# The other hyperparameters are in training_args.bin, which is a pickle.
_PARAMS = ("train_batch_size", "max_steps", "num_train_epochs", "logging_steps", "eval_steps", "save_steps")
_LARGEST_STEP = 2**53


def find(probe: Probe) -> Source | None:
    text = probe.text
    if '"log_history"' not in text or '"global_step"' not in text or not text.lstrip().startswith("{"):
        return None
    if is_in_tracker_folder(probe.path) and not probe.named:
        return None
    return probe.source() if _HISTORY.search(text) and len(probe.records) <= 1 else None


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    state: dict[str, Any] = {}
    with tolerating_damage(reading):
        state = _load(reading)
    history = state.get("log_history", [])
    entries = [entry for entry in history if isinstance(entry, dict) and _is_step(entry.get("step"))]
    reading.warn("no-step", "left out {n} rows that have no step", len(history) - len(entries))

    is_finished = any(is_summary(entry) for entry in entries)
    folder = ".." if is_checkpoint(reading.path.parent) else None
    yield log_batch(folder=folder, status="finished" if is_finished else None)
    params = {key: state[key] for key in _PARAMS if key in state}
    if isinstance(state.get("trial_params"), dict):
        params |= state["trial_params"]
    yield params_batch(params)
    yield entries_batch(entry for entry in entries if not is_summary(entry))


def is_summary(entry: Mapping[str, Any]) -> bool:
    """The last entry of a finished job sums it up, and is no point. A job that counts tokens has the runtime in all."""
    return "train_runtime" in entry and ("train_loss" in entry or "train_samples_per_second" in entry)


def entries_batch(entries: Iterable[Mapping[str, Any]]) -> Batch:
    """The numbers in entries of the Trainer's log, each of which has a `step`."""
    steps: list[int] = []
    names: list[str] = []
    values: list[float] = []
    for entry in entries:
        numbers = {key: value for key, value in entry.items() if key != "step" and type(value) in (int, float)}
        steps += [int(entry["step"])] * len(numbers)
        names += numbers
        values += map(float, numbers.values())
    columns = {
        "iteration": pa.array(steps, pa.int64()),
        "name": pa.array(names, pa.string()),
        "value": pa.array(values, pa.float64()),
    }
    return Batch("scalars", pa.table(columns))


def _is_step(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < _LARGEST_STEP and value == int(value)


def _load(reading: Reading) -> dict[str, Any]:
    with open_text(reading.path, reading.options.encoding, errors="replace", size=reading.main.size) as stream:
        text = stream.read().decode(errors="replace")
    # As floats, whole numbers of any length can be stored.
    decoder = json.JSONDecoder(parse_int=float)
    try:
        state = decoder.decode(text)
    except (ValueError, RecursionError) as error:
        history = _entries_before_damage(text, decoder)
        reading.damaged("damaged-log", f"it is cut short or corrupt ({error}), so later entries were left out")
        return {"log_history": history}
    return state if isinstance(state, dict) and isinstance(state.get("log_history"), list) else {}


def _entries_before_damage(text: str, decoder: json.JSONDecoder) -> list[Any]:
    entries = []
    gap = _HISTORY.search(text)
    with suppress(ValueError, RecursionError):
        while gap:
            entry, end = decoder.raw_decode(text, gap.end())
            entries.append(entry)
            gap = _BETWEEN_ENTRIES.match(text, end)
    return entries

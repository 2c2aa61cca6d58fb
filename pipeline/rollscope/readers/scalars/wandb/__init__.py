"""The .wandb file in which Weights & Biases keeps all that a run has logged, online or offline."""

from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

name = "wandb"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    is_damaged_at_start = probe.path.name.endswith(".wandb") and bool(probe.magic) and not probe.text
    return probe.source() if probe.magic.startswith(b":W&B\xe1\xbe") or is_damaged_at_start else None


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    from rollscope.readers.scalars.wandb.reader import read_run_file

    return read_run_file(reading, since)

"""TensorBoard's event files, as PyTorch, tensorboardX and TensorFlow write them."""

import re

from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.scalars.tensorboard.reader import read_event_file
from rollscope.readers.scalars.tensorboard.records import starts_with_header
from rollscope.readers.scalars.tensorboard.subfolders import files_that_place
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source
from rollscope.sources.walk import COMPRESSED

name = "tensorboard"
version = 1
Options = NoOptions

# A short record whose first field is a time. Data sets have the same records, with other fields.
_FIRST_EVENT = re.compile(rb"..\0{6}....\x09", re.DOTALL)


def find(probe: Probe) -> Source | None:
    if probe.is_folder:
        return None
    starts_with_event = _FIRST_EVENT.match(probe.magic) and starts_with_header(probe.magic)
    if starts_with_event or _is_damaged_at_start(probe):
        return probe.source(*files_that_place(probe.path))
    return None


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    return read_event_file(reading, since)


def _is_damaged_at_start(probe: Probe) -> bool:
    file_name = probe.path.name
    has_name = file_name.startswith("events.out.tfevents.") and not file_name.endswith((*COMPRESSED, ".zip"))
    return has_name and b"\0" in probe.magic

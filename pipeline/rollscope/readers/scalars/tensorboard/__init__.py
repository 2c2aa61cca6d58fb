"""TensorBoard's event files, as PyTorch, tensorboardX and TensorFlow write them."""

import re

from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source
from rollscope.sources.walk import COMPRESSED

name = "tensorboard"
version = 1
Options = NoOptions

# A short record whose first field is a time. Data sets have the same records, with other fields.
_FIRST_EVENT = re.compile(rb"..\0{6}....\x09", re.DOTALL)


def find(probe: Probe) -> Source | None:
    if not _FIRST_EVENT.match(probe.magic) and not _is_named_as_event_file(probe):
        return None
    from rollscope.readers.scalars.tensorboard.records import starts_with_header
    from rollscope.readers.scalars.tensorboard.subfolders import files_that_place

    if starts_with_header(probe.magic) or _is_named_as_event_file(probe):
        return probe.source(*files_that_place(probe.path))
    return None


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    from rollscope.readers.scalars.tensorboard.reader import read_event_file

    return read_event_file(reading, since)


def _is_named_as_event_file(probe: Probe) -> bool:
    """Its start may be damaged. A text of that name, such as a Git LFS pointer, is something else."""
    file_name = probe.path.name
    has_name = file_name.startswith("events.out.tfevents.") and not file_name.endswith((*COMPRESSED, ".zip"))
    return has_name and b"\0" in probe.magic

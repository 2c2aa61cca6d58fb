"""Where the reading of a file that grows goes on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Cursor:
    """The place from which a file must be read again once more has been appended to it.

    A reader yields at most one. Rows that it yielded before are final. Rows that it yields afterwards, such as those
    of an unfinished last line, are open: they are stored, and replaced when reading goes on from `position`.

    Ingest hands a cursor back as `since` only if the file still begins with exactly the bytes that were read. For a
    table of steps, it first moves `position` back to the `_row` at which the oldest unfinished episode starts.

    Attributes:
        position: The first line or record to read again, counted as the reader counts `_row`.
        state: What the reader has decided from the rows so far, such as their types. It is stored as JSON.
    """

    position: int
    state: Mapping[str, Any] = field(default_factory=dict)


class CannotContinueError(Exception):
    """New rows overturn what was decided from the earlier ones, so ingest must read the whole file again."""

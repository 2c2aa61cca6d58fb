"""Which files may continue each other's episodes."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePosixPath

from rollscope.readers.columns import candidates
from rollscope.sources.location import Location

# Folders and labels that divide one log by time or size, rather than tell logs apart.
_PIECE = r"(?i)(chunk|part|shard|batch|bucket|date|dt|day|hour|month|year)"
_PIECE_FOLDER = re.compile(rf"{_PIECE}[-_]?\d+|\d{{4}}-\d\d-\d\d")
_OF_A_STEP = ("episode_key", "step", "iteration", "action", "terminated", "truncated", "done", "success")


def family_of(path: Location, labels: Mapping[str, str | None]) -> list[object]:
    """Files are of one family if they lie in one folder and have the same labels, apart from such divisions."""
    folder = _undivided(path.path.rpartition("/")[0])
    own = {
        name: value
        for name, value in labels.items()
        if not re.fullmatch(_PIECE, name) and not any(candidates(role, [name]) for role in _OF_A_STEP)
    }
    return [folder, own]


@lru_cache(maxsize=64)
def _undivided(folder: str) -> tuple[str, ...]:
    names = PurePosixPath(folder or "/").parts
    return tuple(name for name in names if "=" not in name and not _PIECE_FOLDER.fullmatch(name))

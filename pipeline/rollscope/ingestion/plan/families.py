"""Which files may continue each other's episodes."""

import re
from collections.abc import Mapping

from rollscope.readers.columns import candidates
from rollscope.sources.location import Location

# Folders and labels that divide one log by time or size, rather than tell logs apart.
_PIECE = r"(?i)(chunk|part|shard|batch|bucket|date|dt|day|hour|month|year)"
_PIECE_FOLDER = re.compile(rf"{_PIECE}[-_]?\d+|\d{{4}}-\d\d-\d\d")
_OF_A_STEP = ("episode_key", "step", "iteration", "action", "terminated", "truncated", "done", "success")


def family_of(path: Location, labels: Mapping[str, str | None]) -> list[object]:
    """Files are of one family if they lie in one folder and have the same labels, apart from such divisions."""
    folder = [name for name in path.pure.parent.parts if "=" not in name and not _PIECE_FOLDER.fullmatch(name)]
    own = {
        name: value
        for name, value in labels.items()
        if not re.fullmatch(_PIECE, name) and not any(candidates(role, [name]) for role in _OF_A_STEP)
    }
    return [folder, own]

"""Whether a folder's name says that its dumps are from training or from validation."""

import re
from pathlib import Path

from rollscope.readers.columns import normal

TRAIN, VALIDATION = "train", "validation"
_WORDS = {
    TRAIN: {"train", "training"},
    VALIDATION: {"val", "valid", "validate", "validation", "eval", "evals", "evaluation"},
}


def words_of(name: str) -> set[str]:
    return set(re.split(r"[_\d]+", normal(name)))


def named_split(name: str) -> str | None:
    """None if the name has words for neither split, or for both."""
    found = [split for split, words in _WORDS.items() if words & words_of(name)]
    return found[0] if len(found) == 1 else None


def dump_folder(path: Path) -> str:
    """The nearest folder that is not just a step's. Those above it are named after projects and people."""
    names = (folder.name for folder in path.parents)
    return next((name for name in names if not re.fullmatch(r"((global_)?step[_=-]?)?-?\d+", name)), "")

"""Tells a job's own folder from the subfolders that its writer makes, which TensorBoard shows as further runs."""

from dataclasses import dataclass
from typing import Literal

from rollscope.readers.scalars.tensorboard import hparams
from rollscope.readers.scalars.tensorboard.events import Events
from rollscope.readers.scalars.tensorboard.records import has_second_record
from rollscope.sources.location import Location, printable

_BESIDE_TRAIN = ("validation", "valid", "val", "eval", "evaluation", "test")
_LONGEST_SESSION_BYTES = 1 << 16
# A key of `add_scalars` may have slashes, and each makes one more folder.
_MOST_LEVELS = 8


@dataclass(frozen=True)
class Placement:
    """Whose file this is, and how its tags are kept apart from those of the job's other files."""

    kind: Literal["own", "add_scalars", "add_hparams", "split"] = "own"
    # How far above the file's folder the job's folder is.
    levels: int = 0
    # The key of `add_scalars`, or the name of the split's folder.
    part: str = ""

    @property
    def folder(self) -> str | None:
        return "/".join([".."] * self.levels) or None

    def name_of(self, tag: str) -> str:
        if self.kind == "add_scalars":
            return f"{tag}/{self.part}"
        if self.kind == "add_hparams" and not tag.startswith(("hparam/", "hparams/")):
            return f"hparam/{tag}"
        if self.kind == "split":
            # Names such as `rollout/ep_rew_mean` stay known, and the other splits' prefixes keep them apart.
            is_distinct = "/" in tag if self.part == "train" else tag.startswith(f"{self.part}/")
            return tag if is_distinct else f"{self.part}/{tag}"
        return tag


def placement_of(file: Location, events: Events, has_one_step: bool) -> Placement:
    folder = file.parent
    if len(events.scalar_tags) == 1 and (placement := _of_add_scalars(folder, events.scalar_tags[0])):
        return placement
    has_whole_session = {hparams.EXPERIMENT, hparams.SESSION_START, hparams.SESSION_END} <= events.plugins.keys()
    # A writer that logs nothing else calls `add_hparams` once for each trial of a search.
    if has_whole_session and has_one_step and any(map(_has_events, _event_files(folder.parent))):
        return Placement("add_hparams", 1)
    if folder.name == "train" or (folder.name in _BESIDE_TRAIN and folder.with_name("train").is_dir()):
        return Placement("split", 1, folder.name)
    return Placement()


def files_that_place(file: Location) -> list[Location]:
    """The files whose growth can change the placement of this one: for that of `add_hparams`, those above it."""
    is_short = file.existing_info().size <= _LONGEST_SESSION_BYTES
    if is_short and hparams.SESSION_END.encode() in file.read_bytes():
        return _event_files(file.parent.parent)
    return []


def _event_files(folder: Location) -> list[Location]:
    return [path for path, info in folder.entries() if info.is_file and "tfevents" in path.name]


def _has_events(file: Location) -> bool:
    """Whether it holds more than its first record, which gives its version."""
    with file.open() as opened:
        return has_second_record(opened)


def _of_add_scalars(folder: Location, tag: str) -> Placement | None:
    """For the tag `a/b` and the key `x`, tensorboardX makes the folder `a/b/x` and PyTorch `a_b_x`."""
    for levels, above in enumerate(folder.parents[:_MOST_LEVELS], start=1):
        below = printable(folder.pure.relative_to(above.pure))
        start, rest = below[: len(tag)], below[len(tag) :]
        if _plain(start) == _plain(tag) and rest.startswith(("/", "_")) and _event_files(above):
            return Placement("add_scalars", levels, rest[1:])
    return None


def _plain(text: str) -> str:
    """The writers put `_` for odd characters, some in the tag and others in the folder's name."""
    return "".join(character if character.isalnum() else "_" for character in text)

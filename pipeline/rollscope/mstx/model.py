"""Configs, tasks and micro-batch entries. The field names on disk are MindStudio Insight's."""

import re
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Annotated, Literal

import msgspec

from rollscope.errors import UsageError, did_you_mean

Name = Annotated[str, msgspec.Meta(min_length=1)]


class Backend(StrEnum):
    """The training backend, which decides how micro-batches are found."""

    MEGATRON = "Megatron"
    FSDP = "fsdp"
    UNKNOWN = "unknown"

    @classmethod
    def parse(cls, text: str) -> "Backend":
        """The backend of that name, in any letter case."""
        for backend in cls:
            if backend.lower() == text.lower():
                return backend
        raise UsageError(f"There is no backend '{text}'. {did_you_mean(text, cls)}")


class MicroBatch(msgspec.Struct, forbid_unknown_fields=True):
    """The name of a range that marks a forward (FP) or backward (BP) pass."""

    name: Name
    type: Literal["FP", "BP"]


class Task(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A stage of an iteration, and the role that performs it.

    `aliases` are other names for its ranges, log timers and labels, and `folders` name profile folders that hold
    nothing else. Both may use `*`.
    """

    role: Name = msgspec.field(name="roleName")
    name: Name = msgspec.field(name="taskName")
    micro_batches: list[MicroBatch] = msgspec.field(name="microBatches")
    aliases: list[Name] = []
    folders: list[Name] = []

    def add_micro_batch(self, entry: MicroBatch) -> None:
        """Append an entry. An earlier one of the same name stays in the list."""
        self.micro_batches.append(entry)

    def micro_batch(self, name: str) -> MicroBatch | None:
        """The last entry of that name."""
        return next((entry for entry in reversed(self.micro_batches) if entry.name == name), None)


class Config(msgspec.Struct, forbid_unknown_fields=True):
    """The tasks of one algorithm in one framework."""

    framework: Name
    algorithm: Name
    tasks: list[Task]

    def add_task(self, task: Task) -> None:
        """Append a task. An earlier one of the same name stays in the list."""
        self.tasks.append(task)

    def task(self, name: str) -> Task | None:
        """The last task of that name, else the last that has it as an alias or a folder.

        A logged timer such as timing_s/gen goes by what follows its prefix.
        """
        if name.startswith("timing"):
            name = re.sub(r"^(timing_s/|timing/)+", "", name)
        by_name = {task.name: task for task in self.tasks}
        if name in by_name:
            return by_name[name]
        for task in reversed(self.tasks):
            for pattern in (*task.aliases, *task.folders):
                if name == pattern or ("*" in pattern and fnmatchcase(name, pattern)):
                    return by_name[task.name]
        return None

    @property
    def key(self) -> tuple[str, str]:
        """What identifies the config in a store, where letter case does not count."""
        return self.framework.lower(), self.algorithm.lower()

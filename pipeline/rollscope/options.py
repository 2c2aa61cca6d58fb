"""Options that travel from the command line or the API down to the readers."""

import codecs
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, TypeVar

from rollscope.errors import UsageError, did_you_mean

StrPath = str | os.PathLike[str]
N = TypeVar("N", int, float)

MB = 1 << 20
_SIZE_UNITS = {"": 1, "k": 1 << 10, "m": MB, "g": 1 << 30, "t": 1 << 40}
_SMALLEST_MEMORY_LIMIT = 256 * MB


def store_path(given: StrPath | None) -> Path:
    """The store to use: the given one, else $ROLLSCOPE_STORE, else ./rollscope-store."""
    return Path(given or os.environ.get("ROLLSCOPE_STORE") or "rollscope-store").absolute()


def seconds(duration: str | float) -> float:
    """A duration such as '90s', '30m', '26h' or '7d'. A number is taken as seconds."""
    if not isinstance(duration, str):
        return float(duration)
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) *([smhdw])", duration.strip().lower())):
        raise UsageError(f"'{duration}' is not a duration. Write it as 90s, 30m, 26h or 7d.")
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}[match[2]]


def numbers(given: str | N | Iterable[N], kind: type[N], option: str) -> list[N]:
    """One number, several, or a text such as '1,4,8'."""
    if not isinstance(given, str):
        return list(given) if isinstance(given, Iterable) else [given]
    parts = [part.strip() for part in given.split(",") if part.strip()]
    with suppress(ValueError):
        if kind is not int or all(re.fullmatch("[0-9]{1,18}", part) for part in parts):
            return [kind(part) for part in parts]
    raise UsageError(f"{option}: '{given}' is not a list of {'whole ' * (kind is int)}numbers, such as 1,4,8.")


@dataclass(frozen=True)
class Resources:
    """How much of the machine to use. None means all cores, and the default memory budgets."""

    threads: int | None = None
    memory_limit: str | None = None

    def __post_init__(self) -> None:
        if self.threads is not None and self.threads < 1:
            raise UsageError("--threads must be at least 1.")
        if (limit := self.memory_bytes) is not None and limit < _SMALLEST_MEMORY_LIMIT:
            raise UsageError("--memory-limit must be at least 256MB: the libraries alone take half of that.")

    @property
    def cores(self) -> int:
        available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.threads or available or 1

    @property
    def memory_bytes(self) -> int | None:
        if self.memory_limit is None:
            return None
        match = re.fullmatch(r"(\d+(?:\.\d+)?) *([kmgt]?)i?b?", self.memory_limit.strip().lower())
        if not match:
            raise UsageError(f"--memory-limit '{self.memory_limit}' is not a size. Write it as 800MB or 4GB.")
        return int(float(match[1]) * _SIZE_UNITS[match[2]])

    @property
    def buffer_bytes(self) -> int:
        """The most that one stage of ingest holds before it writes or spills. About eight can be alive at once."""
        limit = self.memory_bytes
        return 32 * MB if limit is None else min(32 * MB, max(4 * MB, (limit - 224 * MB) // 16))


@dataclass(frozen=True)
class IngestOptions:
    """How to read and label input. Each field is the command-line option of the same name."""

    run: str | None = None
    reader: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str | int | float] = field(default_factory=dict)
    path_labels: str | None = None
    config: StrPath | None = None
    framework: str | None = None
    algorithm: str | None = None
    backend: str | None = None
    profiled_iterations: Sequence[int] | None = None
    payload: bool = True
    strict: bool = False
    skip_bad_rows: bool = False
    moved: bool = False
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    success_rule: Literal["last", "any"] | None = None
    drop_autoreset: bool = False
    max_steps: int | None = None
    split_on: Literal["flags", "timeouts"] | None = None
    reward_columns: Mapping[str, float] = field(default_factory=dict)
    group_size: int | None = None
    tokenizer: str | None = None
    executor: Literal["local", "ray"] = "local"
    ray_address: str | None = None
    threads: int | None = None
    memory_limit: str | None = None

    def __post_init__(self) -> None:
        if self.run is not None and not self.run.strip():
            raise UsageError("--run needs a name.")
        if self.decimal not in (None, ".", ","):
            raise UsageError("--decimal is '.' or ','.")
        if self.success_rule not in (None, "last", "any"):
            raise UsageError("--success-rule is 'last' or 'any'.")
        if self.executor not in ("local", "ray"):
            raise UsageError("--executor is 'local' or 'ray'.")
        if self.ray_address and self.executor != "ray":
            raise UsageError("--ray-address needs --executor ray.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(f"--encoding '{self.encoding}' is unknown. Try cp1252, latin-1 or utf-16-le.") from None

    @classmethod
    def of(cls, arguments: Mapping[str, Any], **more: Any) -> Self:
        """From the keyword arguments that an API function has left over."""
        for name in arguments.keys() - cls.__dataclass_fields__.keys():
            known = [*cls.__dataclass_fields__, *{"run", "where", "by"} - {name}]
            hint = "Pass the store as `data`." if name == "store" else did_you_mean(name, sorted(set(known)))
            raise UsageError(f"This function has no argument '{name}'. {hint}")
        return cls(**arguments, **more)

    @property
    def resources(self) -> Resources:
        return Resources(self.threads, self.memory_limit)


class ReadArguments(TypedDict, total=False):
    """IngestOptions as the keyword arguments of API functions, which take `run` by themselves."""

    reader: str | None
    columns: Mapping[str, str]
    labels: Mapping[str, str | int | float]
    path_labels: str | None
    config: StrPath | None
    framework: str | None
    algorithm: str | None
    backend: str | None
    profiled_iterations: Sequence[int] | None
    payload: bool
    strict: bool
    skip_bad_rows: bool
    moved: bool
    encoding: str | None
    decimal: Literal[".", ","] | None
    success_rule: Literal["last", "any"] | None
    drop_autoreset: bool
    max_steps: int | None
    split_on: Literal["flags", "timeouts"] | None
    reward_columns: Mapping[str, float]
    group_size: int | None
    tokenizer: str | None
    executor: Literal["local", "ray"]
    ray_address: str | None
    threads: int | None
    memory_limit: str | None

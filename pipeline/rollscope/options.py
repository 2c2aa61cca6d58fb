"""Options that travel from the command line or the API down to the readers."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, TypeVar

from rollscope.buckets import BucketUrl, bucket_url
from rollscope.errors import UsageError, did_you_mean

StrPath = str | os.PathLike[str]
StoreRoot = Path | BucketUrl
N = TypeVar("N", int, float)

MB = 1 << 20
_SIZE_UNITS = {"": 1, "k": 1 << 10, "m": MB, "g": 1 << 30, "t": 1 << 40}
_SMALLEST_MEMORY_LIMIT = 256 * MB


def store_path(given: StrPath | None) -> StoreRoot:
    """The store to use: the given one, else $ROLLSCOPE_STORE, else ./rollscope-store."""
    path = given or os.environ.get("ROLLSCOPE_STORE") or "rollscope-store"
    return bucket_url(path) or Path(path).absolute()


def refuse_url(path: StrPath) -> None:
    """Taken for a path, s3://bucket/x would be a folder `s3:` on this machine. A Path has lost the second slash."""
    if url := re.match(r"([A-Za-z][A-Za-z0-9+.-]+):/+(.*)", os.fspath(path)):
        raise UsageError(
            f"{url[1]}://{url[2].rpartition('@')[2]} is a URL, and results are written only on this machine. "
            "Give a local path, and upload the result with the storage's own tool."
        )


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
    expected = "whole numbers" if kind is int else "numbers"
    raise UsageError(f"{option}: '{given}' is not a list of {expected}, such as 1,4,8.")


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
class ReadOptions:
    """The options that all readers share. Each field is the command-line option of the same name."""

    reader: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    payload: bool = True
    strict: bool = False
    skip_bad_rows: bool = False
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    success_rule: Literal["last", "any"] | None = None
    drop_autoreset: bool = False
    # The options of single readers, by name. Each reader is given its own, checked, as its `Options`.
    reader_options: Mapping[str, Any] = field(default_factory=dict)
    threads: int | None = None
    memory_limit: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise UsageError("--decimal is '.' or ','.")
        if self.success_rule not in (None, "last", "any"):
            raise UsageError("--success-rule is 'last' or 'any'.")
        try:
            # This fails for codecs that are not for the text of files, such as hex and idna.
            "a".encode(self.encoding or "utf-8", "replace")
        except (LookupError, UnicodeError):
            raise UsageError(
                f"--encoding '{self.encoding}' is not an encoding of text. Try cp1252, latin-1 or utf-16-le."
            ) from None

    @property
    def resources(self) -> Resources:
        return Resources(self.threads, self.memory_limit)


# Options of built-in readers that also have a flag, and a keyword argument, of their own.
READER_FLAGS = ("max_steps", "split_on", "reward_columns", "group_size", "tokenizer")


@dataclass(frozen=True)
class IngestOptions(ReadOptions):
    """How to read input, and how to name and label it in the store."""

    run: str | None = None
    labels: Mapping[str, str | int | float] = field(default_factory=dict)
    path_labels: str | None = None
    config: StrPath | None = None
    framework: str | None = None
    algorithm: str | None = None
    backend: str | None = None
    profiled_iterations: Sequence[int] | None = None
    # The logged name that stands for a signal, as in {"reward": "my/name"}. A leading minus negates it.
    signals: Mapping[str, str] = field(default_factory=dict)
    moved: bool = False
    reread: bool = False
    forget_options: bool = False
    executor: Literal["local", "ray"] = "local"
    ray_address: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.run is not None and not self.run.strip():
            raise UsageError("--run needs a name.")
        if not all(signal and name.removeprefix("-") for signal, name in self.signals.items()):
            raise UsageError("--signal needs a signal and a logged name, as in reward=my/name.")
        if self.executor not in ("local", "ray"):
            raise UsageError("--executor is 'local' or 'ray'.")
        if self.ray_address and self.executor != "ray":
            raise UsageError("--ray-address needs --executor ray.")

    @classmethod
    def names(cls) -> list[str]:
        """The keyword arguments that `of` takes."""
        return [*cls.__dataclass_fields__, *READER_FLAGS]

    @classmethod
    def of(cls, arguments: Mapping[str, Any], **more: Any) -> Self:
        """From the options of a command, or the keyword arguments that an API function has left over."""
        if unknown := sorted(arguments.keys() - set(cls.names())):
            name = unknown[0]
            known = {*cls.names(), "where", "by"} - {name}
            hint = "Pass the store as `data`." if name == "store" else did_you_mean(name, sorted(known))
            raise UsageError(f"This function has no argument '{name}'. {hint}")
        shared = {name: value for name, value in arguments.items() if name not in READER_FLAGS}
        shared["reader_options"] = _reader_options(arguments)
        return cls(**shared, **more)


def _reader_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    options = {name.replace("-", "_"): value for name, value in (arguments.get("reader_options") or {}).items()}
    options |= {name: arguments[name] for name in READER_FLAGS if arguments.get(name)}
    if "tokenizer" in options and os.path.exists(options["tokenizer"]):
        # Workers and later ingests have another working directory.
        options["tokenizer"] = os.path.abspath(options["tokenizer"])
    return options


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
    signals: Mapping[str, str]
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
    reader_options: Mapping[str, Any]
    reread: bool
    forget_options: bool
    executor: Literal["local", "ray"]
    ray_address: str | None
    threads: int | None
    memory_limit: str | None

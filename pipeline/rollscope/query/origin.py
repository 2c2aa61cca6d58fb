"""How a command line names the data of a session, so that a suggested command runs as it is written."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from rollscope.options import IngestOptions, StrPath

# The options that take one text, and whose flag is their name.
_PLAIN = (
    *("reader", "encoding", "decimal", "success_rule", "path_labels"),
    *("config", "framework", "algorithm", "backend"),
)
_SWITCHES = ("strict", "skip_bad_rows", "drop_autoreset")


@dataclass(frozen=True)
class Origin:
    # The paths or the store, and the options with which they were read.
    paths: tuple[str, ...] = ()
    options: tuple[str, ...] = ()

    @classmethod
    def of(cls, paths: Sequence[StrPath], options: IngestOptions) -> Self:
        named = (os.fspath(path) for path in paths)
        return cls(tuple(f"./{path}" if path.startswith("-") else path for path in named), tuple(_flags(options)))

    def command(self, words: Sequence[str], more: Sequence[str] = ()) -> str:
        """`words` are the command with its arguments and options. `more` options follow the paths."""
        return " ".join(map(_quoted, ["rollscope", *words, *self.paths, *self.options, *more]))


def _quoted(word: str) -> str:
    """For a POSIX shell. SQL has single quotes, and reads better in double ones where those are safe."""
    if "'" in word and not set(word) & set('"$`\\!'):
        return f'"{word}"'
    return shlex.quote(word)


def _flags(options: IngestOptions) -> Iterator[str]:
    for name in _PLAIN:
        if value := getattr(options, name):
            yield from (_flag(name), os.fspath(value))
    yield from (_flag(name) for name in _SWITCHES if getattr(options, name))
    if not options.payload:
        yield "--no-payload"
    if options.profiled_iterations:
        yield from ("--profiled-iterations", ",".join(map(str, options.profiled_iterations)))

    own = dict(options.reader_options)
    pairs = {
        "--column": options.columns,
        "--label": options.labels,
        "--signal": options.signals,
        "--reward-column": own.pop("reward_columns", {}),
        "--option": own,
    }
    for flag, values in pairs.items():
        for name, value in values.items():
            yield from (flag, f"{name}={value}")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")

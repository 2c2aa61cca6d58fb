"""Every error that rollscope raises on purpose. A message names the file, the place and the remedy."""

import errno
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

from rollscope.notices import Notice


class RollscopeError(Exception):
    """The base of all of rollscope's errors."""

    exit_code = 3


class UsageError(RollscopeError):
    """An option, a column name or a query is wrong."""

    exit_code = 2


class InputError(RollscopeError):
    """An input file cannot be read as it is."""


class ObjectError(InputError):
    """One object in a bucket cannot be fetched, though others can."""


class StoreError(RollscopeError):
    """The store is missing, damaged, too new, or cannot be written."""


class InsufficientDataError(RollscopeError):
    """There is too little data for an answer."""

    exit_code = 4


class RollscopeWarning(UserWarning):
    """Something that qualifies a result, such as a torn last line or a NaN return.

    Attributes:
        notice: Its code, severity and sources, and its message as the command line words it.
    """

    def __init__(self, notice: Notice | str, message: str | None = None) -> None:
        self.notice = Notice("other", notice) if isinstance(notice, str) else notice
        super().__init__(message or self.notice.message)


OUT_OF_MEMORY = (
    "The machine ran out of memory. Set --memory-limit to about half of what is free, lower --threads, or select less."
)
# What DuckDB, Polars, Python and the loader say, in errors whose classes do not tell.
_SIGNS_OF_NO_MEMORY = (
    "Out of Memory Error",
    "std::bad_alloc",
    "memory allocation of",
    "can't start new thread",
    "failed to map segment",
)


def is_lack_of_memory(error: BaseException) -> bool:
    """Whether that is the error, or its cause. Our own messages are not searched, since they quote the user's data."""
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return True
    if not isinstance(error, RollscopeError) and any(sign in str(error) for sign in _SIGNS_OF_NO_MEMORY):
        return True
    return error.__cause__ is not None and is_lack_of_memory(error.__cause__)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists them."""
    from difflib import get_close_matches

    by_lower = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[close[0]]}'?"
    return f"Choose from: {listing(by_lower.values(), 40)}." if by_lower else "There are none."


def listing(items: Iterable[object], most: int = 8) -> str:
    """The items joined by commas, cut after `most`."""
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def counted(count: int, noun: str) -> str:
    """'1 row', '2 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise UsageError(
            f"This needs {module}, from rollscope's '{extra}' extra. "
            f"In a clone of rollscope, run: pip install '.[{extra}]' ({error})"
        ) from error

"""Every error that rollscope raises on purpose. A message names the file, the place and the remedy."""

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

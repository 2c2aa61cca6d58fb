"""Turns DuckDB's errors into ours."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from rollscope.buckets import BucketError, LastingError, UnavailableError
from rollscope.errors import RollscopeError, StoreError, UsageError, did_you_mean
from rollscope.store.sql_library import library
from rollscope.store.storage import MissingObjectError

# DuckDB has no error classes for these cases, so they are told by its text.
_DAMAGE = (
    r"data/\w+-\w+\.\w+\.parquet|empty\.parquet|[Dd]ecompression fail"
    r"|TProtocolException|^don't know what type|^invalid TType|^Out of buffer|Parquet \w+ is (likely )?corrupt"
    r"|Incorrect stats size|Mismatch in parquet read|(FIXED_LEN_BYTE_ARRAY|MAP_KEY_VALUE) requires"
)
# What the file system of a store in a bucket raises, DuckDB passes on as the text of a traceback.
_BUCKET_ERRORS: dict[str, type[RollscopeError]] = {
    kind.__name__: kind
    for kind in (BucketError, LastingError, UnavailableError, StoreError, MissingObjectError, UsageError)
}
_FROM_BUCKET = rf"^({'|'.join(_BUCKET_ERRORS)}): (.*)"


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        import duckdb  # Late, so that a command without a query can print its result without it.

        if isinstance(error, duckdb.InterruptException):
            raise KeyboardInterrupt from None
        if isinstance(error, duckdb.OutOfMemoryException) or _is_out_of_memory_in_arrow(error):
            first_line = str(error).partition("\n")[0]
            raise RollscopeError(
                f"The query ran out of memory. Raise --memory-limit, lower --threads, or select less. ({first_line})"
            ) from error
        if isinstance(error, duckdb.Error) and not isinstance(error, duckdb.InternalException):
            raise _ours(str(error).strip()) from error
        raise


def _is_out_of_memory_in_arrow(error: Exception) -> bool:
    """Rows that are read through Arrow bring DuckDB's error as an OSError."""
    return isinstance(error, OSError) and "Out of Memory Error" in str(error)


def _ours(message: str) -> RollscopeError:
    if raised := re.search(_FROM_BUCKET, message, re.MULTILINE):
        return _BUCKET_ERRORS[raised[1]](raised[2])
    first = message.partition("\n")[0]
    if re.search(_DAMAGE, message):
        return StoreError(
            f"{first}\nIf the store was vacuumed during the query, run it again. "
            "Otherwise run `rollscope store verify`."
        )
    if missing := re.match(r"Catalog Error: Table (?:Function )?with name (\S+) does not exist", message):
        public = [name for name in library() if not name.startswith("_")]
        if missing[1] in public:
            return UsageError(f"'{missing[1]}' is a macro, so it needs parentheses: {missing[1]}().")
        return UsageError(f"There is no view or macro '{missing[1]}'. {did_you_mean(missing[1], public)}")
    if "Cannot compare values of type VARCHAR" in message:
        return UsageError(f"{first}. Labels are text: write lr::DOUBLE < 0.1.")
    if re.search(r'column "(reward|return|score)" not found', first, re.IGNORECASE):
        return UsageError(f"{first} An episode's return is total_reward.")
    # DuckDB quotes the query. Where that is ours, wrapped around the user's text, it would only confuse.
    if "_selected" in message or "..." in message:
        message = message.partition("\n\nLINE ")[0]
    return UsageError(message)

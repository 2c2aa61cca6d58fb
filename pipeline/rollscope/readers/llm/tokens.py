"""Counts tokens with the tokenizer that --tokenizer names."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from rollscope.errors import UsageError, import_extra

# Encodings are many times the size of their text.
_TEXTS_AT_ONCE = 128
_MODEL_NAME = r"\w[\w.-]*(/\w[\w.-]*)?"


@dataclass(frozen=True)
class DumpOptions:
    """The options that every reader of rollout dumps has."""

    # A tokenizer.json on this machine, a folder that holds one, or the name of a model.
    tokenizer: str | None = None


def count_tokens(texts: pa.Array, tokenizer: str) -> pa.Array:
    """Each text's tokens, with none added, and null for a null."""
    encode = _encoder(os.path.abspath(tokenizer) if os.path.exists(tokenizer) else tokenizer)
    counts: list[int | None] = []
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        batch = texts.slice(start, _TEXTS_AT_ONCE).to_pylist()
        try:
            encodings = encode([text or "" for text in batch])
        except Exception as error:  # The library raises plain Exception.
            raise _unusable(tokenizer, error) from error
        counts += [None if text is None else len(ids) for text, ids in zip(batch, encodings, strict=True)]
    return pa.array(counts, pa.int64())


@cache
def _encoder(name: str) -> Callable[[list[str]], list[Any]]:
    library = import_extra("tokenizers", "tokenizer")
    path = Path(name, "tokenizer.json") if os.path.isdir(name) else Path(name)
    # A mistyped path must not turn into a request to the model hub.
    is_model = not os.path.exists(name) and re.fullmatch(_MODEL_NAME, name) and not name.endswith(".json")
    if not is_model and not os.path.isfile(path):
        raise _unusable(name, f"there is no file {path}")
    try:
        tokenizer = library.Tokenizer.from_pretrained(name) if is_model else library.Tokenizer.from_file(str(path))
        if hasattr(tokenizer, "compile"):
            return partial(tokenizer.compile().encode_batch, add_special_tokens=False, padding=None, truncation=None)
        # Trainers still pin tokenizers 0.x, which has no compile step.
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return partial(tokenizer.encode_batch_fast, add_special_tokens=False)
    except Exception as error:
        raise _unusable(name, error) from error


def _unusable(name: str, cause: object) -> UsageError:
    return UsageError(
        f"--tokenizer {name} cannot be used ({' '.join(str(cause).split())[:200]}). "
        "Pass a tokenizer.json, a folder that holds one, or the name of a model on the Hugging Face Hub."
    )

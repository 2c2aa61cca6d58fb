"""Gives each reader its own options, out of all that the user passed."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import msgspec

from rollscope.errors import UsageError
from rollscope.readers.base import Reader


def option_names(reader: Reader) -> list[str]:
    return [field.name for field in fields(reader.Options)]


def options_for(reader: Reader, given: Mapping[str, object]) -> Any:
    """An instance of the reader's `Options`. Text from the command line becomes the number or flag that it spells."""
    own = {name: given[name] for name in option_names(reader) if name in given}
    try:
        return msgspec.convert(own, reader.Options, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"The reader '{reader.name}' does not take these options: {error}.") from error

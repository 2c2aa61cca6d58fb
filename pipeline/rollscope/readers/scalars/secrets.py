"""Keeps keys, tokens and passwords out of the store."""

import re

REDACTED = "<redacted>"

# `api_key` and `hub_token` are secrets; `max_tokens`, `eos_token` and `reward_key` are not.
_SECRET_NAME = re.compile(
    r"(?i)(^|[._/-])((api|access|secret|private|wandb)_?key|(hub|hf|auth|access|api)_token|password|secret)$|^token$"
)


def redacted(name: str, value: str | None) -> str | None:
    """The value of a param, or a mark in its place if it looks like a secret."""
    return REDACTED if value and _SECRET_NAME.search(name) else value

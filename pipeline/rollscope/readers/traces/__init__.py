"""Readers."""

from typing import Any

READERS: dict[str, Any] = {}

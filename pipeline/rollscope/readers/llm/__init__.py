"""Rollout dumps of LLM post-training. A file is a source, and each response is an episode."""

from typing import Any

from rollscope.readers.llm import areal, trl, verifiers, verl

READERS: dict[str, Any] = {"verl": verl, "trl": trl, "areal": areal, "verifiers": verifiers}

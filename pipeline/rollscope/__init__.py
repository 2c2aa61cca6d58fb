"""Columnar analytics for reinforcement-learning runs.

Names are imported on first use, so that the command line starts without what it does not need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rollscope.api.everything import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        public = import_module("rollscope.api.everything") if name == "__all__" or name[0] != "_" else None
        if public is None or name not in (*public.__all__, "__all__"):
            raise AttributeError(f"module 'rollscope' has no attribute '{name}'")
        return getattr(public, name)

    def __dir__() -> list[str]:
        return sorted(__getattr__("__all__"))


__version__ = "0.1.0"

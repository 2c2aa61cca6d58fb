"""Columnar analytics for reinforcement-learning runs.

Names are imported on first use, so that the command line starts without what it does not need.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from rollscope.moved import MovedModules

MovedModules.install()

if TYPE_CHECKING:
    from rollscope.api.everything import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        # Tools ask modules for names such as `__wrapped__`, which is no reason to import everything.
        if name == "__all__" or not name.startswith("_"):
            public = import_module("rollscope.api.everything")
            if name == "__all__" or name in public.__all__:
                return getattr(public, name)
        raise AttributeError(f"module 'rollscope' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted(__getattr__("__all__"))

    class _Package(ModuleType):
        def __setattr__(self, name: str, value: Any) -> None:
            # Importing the subpackage `metrics` would hide the function of that name.
            if not (name == "metrics" and isinstance(value, ModuleType)):
                super().__setattr__(name, value)

    sys.modules[__name__].__class__ = _Package


__version__ = "0.1.0"

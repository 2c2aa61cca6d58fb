"""Keeps the import paths of earlier releases working after their modules have moved."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each former path below `rollscope`, and the module that has its content now.
MOVED: dict[str, str] = {
    # Queries, metrics and verdicts.
    # Ingestion.
    # Readers.
    # The store.
}


class MovedModules:
    """An import hook that answers a former path with the module at its present one."""

    @classmethod
    def install(cls) -> None:
        sys.meta_path.append(cls())

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, former = name.partition(".")
        if package == "rollscope" and former in MOVED:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make a blank module, which `exec_module` then replaces."""

    def exec_module(self, module: ModuleType) -> None:
        former = module.__name__.removeprefix("rollscope.")
        sys.modules[module.__name__] = import_module(f"rollscope.{MOVED[former]}")

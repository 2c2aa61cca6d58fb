"""Reads and writes configs in the format of MindStudio Insight's RLMstxConfig.json."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec

from rollscope.errors import InputError
from rollscope.mstx.model import Config, Task

_SHAPE = (
    '{"config": [{"framework", "algorithm", "tasks": [{"roleName", "taskName", "microBatches": [{"name", "type"}]}]}]}'
)
_BUILT_IN = ("verl", "mindspeed-rl", "trl", "verifiers", "areal")


class _File(msgspec.Struct):
    config: Annotated[list[Config], msgspec.Meta(min_length=1)]


def load_configs(path: str | os.PathLike[str]) -> list[Config]:
    """The configs in a file. A wrong file is refused with the path of the bad field."""
    try:
        return msgspec.convert(json.loads(Path(path).read_bytes()), _File).config
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path of the config file.") from error
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}. A config file is {_SHAPE}, with type FP or BP.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not UTF-8 JSON ({error}). `rollscope config --write FILE` gives a model.") from error


def dump_configs(configs: Iterable[Config], *, mindstudio: bool = False) -> str:
    """The text of a config file. With `mindstudio`, each alias becomes a task and no key of ours is left."""
    if mindstudio:
        configs = [Config(config.framework, config.algorithm, _aliases_as_tasks(config.tasks)) for config in configs]
    return json.dumps({"config": msgspec.to_builtins(list(configs))}, indent=2, ensure_ascii=False) + "\n"


def builtin_configs() -> list[Config]:
    """The configs that ship with rollscope, in the order that breaks a tie between them."""
    folder = Path(__file__).parent / "builtin"
    return [config for name in _BUILT_IN for config in load_configs(folder / f"{name}.json")]


def _aliases_as_tasks(tasks: list[Task]) -> list[Task]:
    """MindStudio matches names exactly, so an alias with a wildcard is left out."""
    return [
        Task(task.role, name, task.micro_batches)
        for task in tasks
        for name in (task.name, *task.aliases)
        if "*" not in name
    ]

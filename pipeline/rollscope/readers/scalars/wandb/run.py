"""What a .wandb file says of its run: its id, name, config, step metrics and end."""

import json
from collections import defaultdict
from contextlib import suppress
from typing import Any

from rollscope.readers.scalars.batches import Status
from rollscope.readers.scalars.protobuf import Messages
from rollscope.readers.scalars.wandb import privacy

# The fields of Record, RunRecord, EnvironmentRecord, GitRepoRecord, ConfigRecord, ConfigItem, MetricRecord and
# RunExitRecord, a line for each.
_CONFIG, _METRIC, _RUN, _EXIT, _ENVIRONMENT = 5, 12, 17, 18, 26
_RUN_ID, _ENTITY, _RUN_CONFIG, _DISPLAY_NAME, _RUN_HOST, _RUN_GIT = 1, 2, 4, 8, 13, 21
_GIT, _EMAIL, _ROOT, _HOST, _USERNAME = 9, 10, 11, 12, 13
_REMOTE_URL = 1
_UPDATE, _REMOVE = 1, 2
_KEY, _NESTED_KEY, _VALUE_JSON = 1, 2, 16
_NAME, _GLOB_NAME, _STEP_METRIC = 1, 2, 4
_EXIT_CODE, _NOT_COMPLETE = 1, 3

# W&B gives 255 for a KeyboardInterrupt.
_STATUSES: dict[int, Status] = {0: "finished", 255: "killed"}
_OWN_KEYS = ("_wandb", "wandb_version")


class Run:
    def __init__(self, job: str | None = None, title: str | None = None, status: Status | None = None) -> None:
        self.job = job
        self.status = status
        self.step_metrics: dict[str, str] = {}
        # Whether there was a record that bears on the config, the title or the step metrics.
        self.was_described = False
        self._title = title
        self._config: dict[str, Any] = {}
        self._identity = privacy.Identity()

    @property
    def title(self) -> str | None:
        return self._title and self._identity.hidden_in(self._title)

    @property
    def config(self) -> dict[str, Any]:
        users_own = {key: value for key, value in self._config.items() if not key.startswith(_OWN_KEYS)}
        return self._identity.hidden_in_config(users_own)

    def take(self, records: Messages) -> None:
        describes = records.has(_RUN) | records.has(_CONFIG) | records.has(_METRIC) | records.has(_ENVIRONMENT)
        if describes.any():
            self.was_described = True
            self._take_descriptions(records.where(describes))
        exits = records.children(_EXIT)
        for code, is_unfinished in zip(exits.integers(_EXIT_CODE), exits.integers(_NOT_COMPLETE), strict=True):
            self.status = None if is_unfinished else _STATUSES.get(int(code), "failed")

    def _take_descriptions(self, records: Messages) -> None:
        runs, environments, metrics = (records.children(number) for number in (_RUN, _ENVIRONMENT, _METRIC))
        self.job = next(reversed(runs.repeated(_RUN_ID).texts()), self.job)
        self._title = next(reversed(runs.repeated(_DISPLAY_NAME).texts()), self._title)

        identity = self._identity
        identity.hide(runs.repeated(_RUN_HOST).texts() + environments.repeated(_HOST).texts(), privacy.HOST)
        identity.hide(runs.repeated(_ENTITY).texts() + environments.repeated(_USERNAME).texts(), privacy.USER)
        identity.hide(environments.repeated(_EMAIL).texts(), privacy.EMAIL)
        identity.hide(environments.repeated(_ROOT).texts(), privacy.FOLDER)
        for git in (runs.children(_RUN_GIT), environments.children(_GIT)):
            identity.hide(git.repeated(_REMOTE_URL).texts(), privacy.REMOTE)

        names, globs, steps = (metrics.single(number).texts() for number in (_NAME, _GLOB_NAME, _STEP_METRIC))
        for name, glob, step in zip(names, globs, steps, strict=True):
            if step:
                self.step_metrics[name or glob] = step
        self._take_configs(records)

    def _take_configs(self, records: Messages) -> None:
        """A run record holds the whole config so far, and a config record a change. The later one counts."""
        changes: list[tuple[int, list[str], str | None]] = []
        for configs in (records.child(_RUN).child(_RUN_CONFIG), records.child(_CONFIG)):
            for kind in (_UPDATE, _REMOVE):
                items = configs.children(kind)
                texts = items.single(_VALUE_JSON).texts()
                for record, keys, text in zip(items.parents, _keys_of(items), texts, strict=True):
                    changes.append((record, keys, text if kind == _UPDATE else None))
        for _, keys, new_text in sorted(changes, key=lambda change: change[0]):
            self._change_config(keys, new_text)

    def _change_config(self, keys: list[str], text: str | None) -> None:
        *outer_keys, key = keys
        inner = self._config
        for outer_key in outer_keys:
            if not isinstance(inner.get(outer_key), dict):
                inner[outer_key] = {}
            inner = inner[outer_key]
        if text is None:
            inner.pop(key, None)
            return
        inner[key] = text
        with suppress(ValueError, RecursionError):
            inner[key] = json.loads(text)


def _keys_of(items: Messages) -> list[list[str]]:
    parts = items.repeated(_NESTED_KEY)
    nested = defaultdict(list)
    for item, key in zip(parts.parents.tolist(), parts.texts(), strict=True):
        nested[item].append(key)
    return [nested.get(item, [key]) for item, key in enumerate(items.single(_KEY).texts())]

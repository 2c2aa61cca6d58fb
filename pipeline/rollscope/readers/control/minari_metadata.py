"""What Minari's storages share: the names of an episode's arrays, and the dataset's metadata."""

from dataclasses import dataclass
from typing import Any

from rollscope.readers.control.arrays import Key
from rollscope.readers.control.dataset_files import json_object
from rollscope.readers.control.episode_groups import constants, wanted
from rollscope.readers.control.roles import SUCCESS_IN_INFOS
from rollscope.readers.reading import Reading

FILE = "metadata.json"
ROLES = {
    "reward": ("rewards",),
    "terminated": ("terminations",),
    "truncated": ("truncations",),
    "success": SUCCESS_IN_INFOS,
    "observation": ("observations",),
    "action": ("actions",),
}
REQUIRED = ("rewards", "terminations", "truncations")
# Observations and infos have a row from the reset, then one per step. These are the columns for the row before a step
# and the row after it.
BEFORE_AND_AFTER = {"observation": ("observation", "next_observation"), "infos": ("previous_infos", "infos")}
# An episode's metadata that follows from its steps.
DERIVED = {"id", "total_steps", *(f"rewards_{name}" for name in ("sum", "mean", "std", "min", "max"))}
NO_FINAL_OBSERVATION = "{n} episodes lack their final observation"


@dataclass(frozen=True)
class Metadata:
    fields: dict[str, Any]

    def constants(self, reading: Reading) -> dict[Key, Any]:
        """What holds for every episode."""
        values = {name: self.fields.get(name) for name in ("ref_min_score", "ref_max_score")}
        values = {name: float(value) for name, value in values.items() if isinstance(value, int | float)}
        if isinstance(env := json_object(self.fields.get("env_spec")).get("id"), str):
            values["env"] = env
        return constants({name: values[name] for name in wanted(values, (), reading)}, reading)

    def space(self, name: str) -> dict[str, Any]:
        return json_object(self.fields.get(f"{name}_space"))

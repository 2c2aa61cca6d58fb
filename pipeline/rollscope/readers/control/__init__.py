"""Readers for the formats of control and robotics RL."""

from typing import Any

from rollscope.readers.control import d4rl, lerobot, minari, rllib, robomimic, sb3_evaluations

READERS: dict[str, Any] = {
    "minari": minari,
    "robomimic": robomimic,
    "d4rl": d4rl,
    "lerobot": lerobot,
    "rllib": rllib,
    "sb3-evaluations": sb3_evaluations,
}

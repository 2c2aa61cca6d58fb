"""Readers of trainer logs, which fill `trainer_metrics`."""

from typing import Any

from rollscope.readers.logs import mindspeed_console, verl_console, verl_metrics

READERS: dict[str, Any] = {
    "verl-metrics": verl_metrics,
    "verl-console": verl_console,
    "mindspeed-console": mindspeed_console,
}

"""MindSpeed-RL's console log: `iteration: 3 / 100 | name : value | name : value`."""

import re

from rollscope.readers.base import Batches, Context
from rollscope.readers.logs.console import read_console
from rollscope.readers.logs.console_search import is_console_log
from rollscope.readers.logs.step_lines import Layout
from rollscope.readers.probe import Probe

_LAYOUT = Layout("iteration:", re.compile(r"iteration: *([0-9]{1,18}) */ *[0-9]+ \| "), " | ")


def find(probe: Probe) -> bool:
    return is_console_log(probe, _LAYOUT)


def read(context: Context) -> Batches:
    context.framework = "MindSpeed-RL"
    return read_console(context, _LAYOUT)

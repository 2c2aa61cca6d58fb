"""Reads the step lines of a console log."""

import re
from collections.abc import Iterator

from rollscope.readers.base import Batches, Context
from rollscope.readers.logs.metrics import Logged, metric_batches
from rollscope.readers.logs.step_lines import Layout, lines_with, step_lines
from rollscope.readers.text.stream import line_blocks


def read_console(context: Context, layout: Layout) -> Batches:
    return metric_batches(_logged(context, layout), context)


def _logged(context: Context, layout: Layout) -> Iterator[Logged]:
    for block in line_blocks(context):
        number, counted_to = block.first_line, 0
        for offset, line in lines_with(layout.word, block.data):
            number += block.data.count(b"\n", counted_to, offset)
            counted_to = offset
            if number == context.open_line:
                # Nothing marks the end of a value, so 12.5 may be the start of 12.5e-3.
                if re.search(rf"(?<![\w/]){layout.word} *[0-9]", line):
                    context.torn(number)
                continue
            for step in step_lines(line, layout):
                if step.interrupted:
                    context.damaged(
                        f"other output breaks into iteration {step.iteration} on line {number}, "
                        "so the metrics after it were left out"
                    )
                yield step

"""Reads the step lines of a console log."""

import re
from collections.abc import Iterator

from rollscope.readers.base import Batches
from rollscope.readers.logs.metrics import Logged, metric_batches
from rollscope.readers.logs.step_lines import Layout, lines_with, steps_on_line
from rollscope.readers.reading import Reading
from rollscope.readers.text.stream import Block, line_blocks
from rollscope.sources.cursor import Cursor


def read_console(reading: Reading, layout: Layout, since: Cursor | None) -> Batches:
    return metric_batches(_logged(reading, layout, since), reading, since)


def _logged(reading: Reading, layout: Layout, since: Cursor | None) -> Iterator[Logged]:
    for block in line_blocks(reading, since):
        for number, line in _numbered_lines_with(layout.word, block):
            if number == reading.open_line:
                # Nothing marks the end of a value, so 12.5 may be the start of 12.5e-3.
                if re.search(rf"(?<![\w/]){layout.word} *[0-9]", line):
                    reading.torn(number)
                continue
            for step in steps_on_line(line, layout):
                if step.interrupted:
                    reading.damaged(
                        "interrupted-line",
                        f"other output breaks into iteration {step.iteration} on line {number}, "
                        "so the metrics after it were left out",
                    )
                yield Logged(number, step.iteration, step.values)


def _numbered_lines_with(word: str, block: Block) -> Iterator[tuple[int, str]]:
    number, counted_to = block.first_line, 0
    for offset, line in lines_with(word, block.data):
        number += block.data.count(b"\n", counted_to, offset)
        counted_to = offset
        yield number, line

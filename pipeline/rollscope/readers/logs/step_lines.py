"""Picks a trainer's metrics out of one line of console output, which other writers may have printed into."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rollscope.readers.logs.metrics import NUMBER, Logged, Values, number_in

_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
# tqdm pads its percentage to three places, so only 100 can touch the digits of a value.
_FULL_BAR = "100%|"
# After these, the digits before may be part of something else: a date, a word, 1,234.
_GOES_ON = re.compile(r"[a-z0-9.,:_%+-]|E[-+]?$")


@dataclass(frozen=True)
class Layout:
    """How a trainer prints a step."""

    # Every marker starts with this.
    word: str
    # What comes before the first metric. Its group is the iteration.
    marker: re.Pattern[str]
    separator: str


@dataclass(frozen=True)
class StepLine(Logged):
    prefix: str
    # Other text broke in, and what looks like more metrics came after it.
    interrupted: bool


def lines_with(word: str, data: bytes) -> Iterator[tuple[int, str]]:
    """The offset and text of each line that holds the word. The rest, nearly all of a log, is never decoded."""
    needle, end = word.encode(), 0
    while (found := data.find(needle, end)) >= 0:
        start = data.rfind(b"\n", 0, found) + 1
        end = data.find(b"\n", found) + 1 or len(data)
        yield start, data[start:end].decode(errors="replace")


def step_lines(line: str, layout: Layout) -> Iterator[StepLine]:
    """The steps on a line: more than one if a newline was lost."""
    line = _ESCAPE.sub(" ", line).replace(_FULL_BAR, f" {_FULL_BAR}").rstrip().removesuffix(layout.separator.rstrip())
    markers = list(layout.marker.finditer(line))
    # After a separator, `step:7 - ` is a metric that happens to be called step.
    markers[1:] = [marker for marker in markers[1:] if not line.endswith(layout.separator, 0, marker.start())]
    start = 0
    for marker, following in zip(markers, [*markers[1:], None], strict=False):
        fields = line[marker.end() : following.start() if following else None].split(layout.separator)
        values, unread = _values(fields)
        # Prompts and responses are printed too, and may number their steps. They do not name things like actor/lr.
        if any(map(_is_metric_name, values)) and any(value is not None for value in values.values()):
            interrupted = any(_is_metric_name(field.partition(":")[0].strip()) and ":" in field for field in unread)
            yield StepLine(int(marker[1]), values, line[start : marker.start()], interrupted)
        start = marker.end()


def _is_metric_name(name: str) -> bool:
    return re.match(r"[A-Za-z][\w.-]+/[\w.-]", name) is not None


def _values(fields: list[str]) -> tuple[Values, list[str]]:
    """The metrics up to the first foreign text, and the fields after it."""
    values: Values = {}
    for position, field in enumerate(fields, 1):
        name, colon, value = (part.strip() for part in field.partition(":"))
        if not (name and colon):
            return values, fields[position:]
        # A name can hold colons, as in val/qwen:7b/acc:0.5.
        more, _, last = value.rpartition(":")
        if (number := number_in(value)) is not None:
            values[name] = number
        elif "/" in more and " " not in more and (number := number_in(last)) is not None:
            values[f"{name}:{more}"] = number
        elif match := NUMBER.match(value):
            rest = value[match.end() :]
            values[name] = float(match["digits"]) if match["wrapped"] or not _GOES_ON.match(rest) else None
            if values[name] is not None or " " in rest:
                return values, fields[position:]
        else:
            values[name] = None
    return values, []

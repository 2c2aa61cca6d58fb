"""Finds where a tool's error rate rose, in a result of `tools` that goes by iteration or window."""

from itertools import groupby

from rollscope.query.result import Result
from rollscope.query.selection import WINDOW, label_of
from rollscope.statistics.proportions import clearest_rise

TIME_KEYS = ("iteration", WINDOW)
_MOST_TOLD = 5


def onsets_in_words(result: Result) -> str | None:
    """A line for each clear rise, the clearest first. The rows of each tool must follow each other in time."""
    time_key = next((key for key in TIME_KEYS if key in result.keys), None)
    if time_key is None:
        return None
    others = [key for key in result.keys if key not in TIME_KEYS]
    known = [record for record in result.records() if record["judged"] and record[time_key] is not None]
    found = []
    for keys, of_tool in groupby(known, lambda record: {key: record[key] for key in others}):
        times, errors, calls = zip(*((each[time_key], each["errors"], each["judged"]) for each in of_tool), strict=True)
        if rise := clearest_rise(errors, calls):
            tool = keys.pop("tool") or "calls without a name"
            name = f"{tool} ({label_of('', keys)})" if keys else tool
            when = f"the window at {times[rise.place]}" if time_key == WINDOW else f"iteration {times[rise.place]}"
            line = f"The error rate of {name} rose from {rise.rate_before:.1%} to {rise.rate_after:.1%} from {when} on."
            found.append((rise.z, line))
    lines = [line for _, line in sorted(found, reverse=True)]
    if len(lines) > _MOST_TOLD:
        lines[_MOST_TOLD:] = [f"It also rose for {len(lines) - _MOST_TOLD} more."]
    return "\n".join(lines) or None

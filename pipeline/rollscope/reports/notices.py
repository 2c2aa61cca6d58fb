"""What the sources had to say, without the paths of the machine that read them."""

import re

from rollscope.errors import listing
from rollscope.query.selection import Selection
from rollscope.query.session import Session

_FOLDERS = re.compile(r"(?<![^\s'\"(=])(?:/[^\s/]+)+/(?=[^\s/])")


def source_warnings(session: Session, runs: tuple[str, ...]) -> list[str]:
    """The sources' warnings, and those of the ingest that a query on paths begins with."""
    rows, parameters = session.selected(Selection(runs), "sources")
    found = session.fetch(f"SELECT run, source, warnings {rows} ORDER BY run, source_id", parameters).rows
    stored: dict[tuple[str, str], list[str]] = {}
    for run, source, warnings in found:
        for warning in warnings or ():
            stored.setdefault((run, warning), []).append(source)
    told = [f"{run}: {listing(sources, 3)}: {warning}" for (run, warning), sources in stored.items()]
    told += [each for each in session.warnings if not each.endswith(tuple(warning for _, warning in stored))]
    return told


def without_folders(text: str) -> str:
    return _FOLDERS.sub("", text)

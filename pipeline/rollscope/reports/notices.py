"""What the sources had to say, without the paths of the machine that read them."""

import re

from rollscope.errors import listing
from rollscope.notices import Notice
from rollscope.query.notices import data_notices
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.schema.tables import TABLES

# The folders of an absolute path, up to its last slash.
_FOLDERS = re.compile(r"(?<![^\s'\"(=])(?:/[^\s/]+)+/(?=[^\s/])")


def source_notices(session: Session, selection: Selection, runs: tuple[str, ...]) -> list[Notice]:
    """The notices of the selected data, and the stored warnings of the sources of `runs`."""
    rows, parameters = session.selected(Selection(runs), "sources")
    found = session.fetch(f"SELECT run, source, warnings {rows} ORDER BY run, source_id", parameters).rows
    stored: dict[tuple[str, str], list[str]] = {}
    for run, source, warnings in found:
        for warning in warnings or ():
            stored.setdefault((run, warning), []).append(source)
    of_sources = [
        Notice("source-warning", f"{run}: {listing(sources, 3)}: {warning}", sources=tuple(sources))
        for (run, warning), sources in stored.items()
    ]
    # The ingest that a query on paths begins with says the same of each source, after the source's name.
    repeats = tuple(warning for _, warning in stored)
    of_data = [notice for notice in data_notices(session, selection, TABLES) if not notice.message.endswith(repeats)]
    return of_sources + of_data


def without_folders(text: str) -> str:
    return _FOLDERS.sub("", text)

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
    """Every stored notice of the sources of `runs`, of any severity; then the other notices of the selected data."""
    rows, parameters = session.selected(Selection(runs), "_source_notices")
    query = f"SELECT run, code, severity, message, list(source ORDER BY source_id) {rows}"
    order = "GROUP BY run, code, severity, message ORDER BY run, min(source_id), message"
    notices = [
        Notice(code, f"{run}: {listing(sources, 3)}: {message}", severity, tuple(sources))
        for run, code, severity, message, sources in session.fetch(f"{query} {order}", parameters)
    ]
    codes = {notice.code for notice in notices}
    return notices + [notice for notice in data_notices(session, selection, TABLES) if notice.code not in codes]


def without_folders(text: str) -> str:
    return _FOLDERS.sub("", text)

"""Notices as a page words them: with no folder of the machine that read the files, and with commands that run."""

import re
import shlex
from collections.abc import Sequence

from rollscope.errors import listing
from rollscope.notices import Notice
from rollscope.query.notices import data_notices
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.schema.tables import TABLES
from rollscope.views.blocks import shortened
from rollscope.views.context import Context

# The folders of an absolute path, up to its last slash.
_FOLDERS = re.compile(r"(?<![^\s'\"(=])(?:/[^\s/]+)+/(?=[^\s/])")
# A message names a command between backticks or after "See:", and leaves out the data.
_COMMAND = re.compile(r"`rollscope ([^`]+)`|(?<=See: )rollscope (\w+)")
# Those that take PATH, and need no other argument than the message gives.
_QUERIES = (
    *("aggregate", "curve", "diagnose", "episodes", "evaluate", "export", "groups", "lengths", "metrics", "params"),
    *("phrases", "prompts", "reconcile", "runs", "search", "signals", "stragglers", "sweep", "time", "tools", "waste"),
)
# Those that do not run by their name alone.
_NEED_MORE = ("curve", "export", "search")
_MAX_WARNINGS = 100
_LONGEST_WARNING = 1000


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


def as_warnings(context: Context, notices: Sequence[Notice]) -> list[dict[str, str]]:
    """Each message once, with its severity."""
    distinct = {notice.message: notice.severity for notice in notices}
    shown = [
        {"text": runnable(context, shortened(without_folders(message), _LONGEST_WARNING)), "severity": severity}
        for message, severity in list(distinct.items())[:_MAX_WARNINGS]
    ]
    if len(distinct) > len(shown):
        shown.append({"text": f"And {len(distinct) - len(shown):,} more.", "severity": "warning"})
    return shown


def runnable(context: Context, text: str) -> str:
    """A query gets the page's data and runs. Any other command is only named, and so is not set as one to copy."""

    def completed(match: re.Match[str]) -> str:
        given = match[1] or match[2]
        words = given.split()
        has_placeholder = any(word.isupper() for word in words)
        is_whole = given not in _NEED_MORE and not has_placeholder and shlex.join(words) == given
        if not is_whole or words[0] not in _QUERIES:
            return f"the command '{given}'"
        return f"`{context.command(*words)}`"

    return _COMMAND.sub(completed, text)

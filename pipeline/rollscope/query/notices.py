"""The notices that come with the data, whatever is asked of it."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from rollscope.notices import FIGURES_DISAGREE, Notice
from rollscope.query.doubts import doubt_notices
from rollscope.query.flaws import uninspected_in
from rollscope.query.parts import shadowed_in
from rollscope.query.result import Result
from rollscope.query.selection import Selection
from rollscope.query.stored_notices import few_of_each_code, stored_notices
from rollscope.schema.tables import TRIAL_TABLES
from rollscope.store.sql_library import files_for, library

if TYPE_CHECKING:
    from rollscope.query.session import Session

# The two ways in which a file of sql/ reads a stored table: _stored('episodes'), or by picking the manifest's files.
_READS_TABLE = re.compile(r"(?:_stored\(|\['table'\] = )'(\w+)'")
# Ingest makes these itself, so no source can have lost rows of them.
_BOOKKEEPING = {"sources", *TRIAL_TABLES}


def data_notices(session: "Session", selection: Selection, tables: Collection[str]) -> list[Notice]:
    """What qualifies the selected rows of these stored tables. Every query, verdict, report and export asks here."""
    # An ingest tells of every disagreement, and a query only of those that touch it.
    fresh = [notice for notice in session.notices if notice.code != FIGURES_DISAGREE]
    if "episodes" in tables:
        fresh += shadowed_in(session, selection)
        fresh += uninspected_in(session, selection)
    doubts = few_of_each_code(doubt_notices(session, selection, tables))
    # The ingest into a throwaway store has just said it all, and `sources` lacks nothing.
    if session.is_throwaway or set(tables) <= {"sources"}:
        return [*fresh, *doubts]
    if selection.words() and selection.words() & session.trial_keys.param_words:
        tables = {*tables, "params"}
    stored = stored_notices(session, selection, tables)
    return [*fresh, *(notice for notice in stored if not _is_among(notice, fresh)), *doubts]


def _is_among(stored: Notice, fresh: Iterable[Notice]) -> bool:
    """Whether the ingest that this query began with has just said the same."""
    same_code = [notice for notice in fresh if notice.code == stored.code]
    if stored.severity == "error":
        return bool(same_code)  # That ingest tried every source again, and has listed those that it refused.
    return bool(same_code) and set(stored.sources) <= {source for notice in same_code for source in notice.sources}


def with_data_notices(result: Result, session: "Session", selection: Selection, tables: Collection[str]) -> Result:
    """The result, with the data's notices before its own."""
    return replace(result, notices=()).warn(*data_notices(session, selection, tables), *result.notices)


def tables_behind(query: str) -> frozenset[str]:
    """The stored tables that a query may read through the views and macros that it names."""
    words = re.findall(r"\w+", query.lower())
    if "from" in words:  # Before that, a word such as `episodes` is a column.
        words = words[words.index("from") :]
    names = set(words) & library().keys()
    # A macro that is given no rows reads its default view.
    names |= {view for name in names for view in library()[name].defaults if view in library()}
    read = frozenset(table for file in files_for(names) for table in _READS_TABLE.findall(file.definitions))
    return read - _BOOKKEEPING

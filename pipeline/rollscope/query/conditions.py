"""A user's condition as DuckDB's parser sees it: the names that it refers to, and what it compares them with."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rollscope.query.duckdb_errors import translated_errors

if TYPE_CHECKING:
    import duckdb

Node = dict[str, Any]
_LEAD = "SELECT 1 WHERE "
_EQUALITIES = ("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_DISTINCT_FROM", "COMPARE_NOT_DISTINCT_FROM")
_MEMBERSHIPS = ("COMPARE_IN", "COMPARE_NOT_IN")


class Condition:
    """Its nodes may be changed in place, and `sql` then gives the changed condition."""

    def __init__(self, connection: "duckdb.DuckDBPyConnection", text: str) -> None:
        self._connection, self._text = connection, text
        with translated_errors():
            # Parsed alone first, so that an error points into the user's own text.
            connection.extract_statements(_LEAD + text)
            ((self._parsed,),) = connection.execute("SELECT json_serialize_sql($1)", [_LEAD + text]).fetchall()
        self._tree = json.loads(self._parsed)

    def references(self) -> list[Node]:
        """Each has `column_names`, the parts of its dotted name."""
        return [node for node in _nodes(self._tree) if node.get("class") == "COLUMN_REF"]

    def literals_equated(self) -> Iterator[tuple[str, Node]]:
        """A column's name, and a literal with `kind` and `text` that it is tested to equal, as in lr IN (0.1, 0.2)."""
        for node in _nodes(self._tree):
            if node.get("type") in _EQUALITIES:
                operands = [node["left"], node["right"]]
            elif node.get("type") in _MEMBERSHIPS:
                operands = node["children"]
            else:
                continue
            columns = [each["column_names"][-1] for each in operands if each["class"] == "COLUMN_REF"]
            literals = [each["literal"] for each in operands if each["class"] == "CONSTANT"]
            if len(columns) == 1:
                yield from ((columns[0], literal) for literal in literals)

    def sql(self) -> str:
        if self._tree == json.loads(self._parsed):
            return self._text
        with translated_errors():
            cursor = self._connection.execute("SELECT json_deserialize_sql($1::JSON)", [json.dumps(self._tree)])
            ((statement,),) = cursor.fetchall()
        return str(statement).removeprefix(_LEAD)


def _nodes(tree: object) -> Iterator[Node]:
    """Those outside subqueries, whose names are of other tables."""
    if isinstance(tree, dict):
        yield tree
        for key, child in tree.items():
            if key != "subquery":
                yield from _nodes(child)
    elif isinstance(tree, list):
        for child in tree:
            yield from _nodes(child)

"""The views and macros in sql/, in an order that satisfies their `-- needs:` lines."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

from rollscope.plaintext import sql_text

_DEFINITION = re.compile(r"^CREATE OR REPLACE TEMP \w+ (\w+)", re.MULTILINE)
_NEEDS = re.compile(r"^-- needs: (.*)$", re.MULTILINE)

_PREAMBLE = """\
-- Opens this rollscope store in the stock DuckDB shell:
--     cd STORE && duckdb -init open.sql        or        ROLLSCOPE_STORE=STORE duckdb -init STORE/open.sql
-- It shows the store as it is now. To see later commits, run: .read open.sql
-- Every commit keeps this file current, so edits are lost.
"""


@dataclass(frozen=True)
class SqlFile:
    path: Path
    text: str

    @property
    def definitions(self) -> str:
        """The file without its COMMENT ON statements, which come last and which only people need."""
        return self.text.partition("\nCOMMENT ON ")[0]

    @property
    def defaults(self) -> list[str]:
        """The views that its macros read when they are given no other."""
        return re.findall(r"tbl := '(\w+)'", self.text)

    @property
    def needs(self) -> list[str]:
        return [name for line in _NEEDS.findall(self.text) for name in line.split()]


def sql_folder() -> Path:
    """sql/ in the checkout for an editable install, else in the package."""
    package = Path(__file__).parents[1]
    return package / "sql" if (package / "sql").is_dir() else package.parents[1] / "sql"


@cache
def library() -> dict[str, SqlFile]:
    """Each view, table and macro, and the file that defines it."""
    paths = sorted(path for path in sql_folder().glob("*/*.sql") if path.parent.name != "examples")
    files = [SqlFile(path, path.read_text(encoding="utf-8")) for path in paths]
    return {name: file for file in files for name in _DEFINITION.findall(file.text)}


def public_views() -> list[str]:
    return sorted(name for name, file in library().items() if f"COMMENT ON VIEW {name} " in file.text)


@cache
def private_columns() -> frozenset[str]:
    """The names, all led by an underscore, that the views and macros give to columns of their own."""
    return frozenset(name for file in library().values() for name in re.findall(r"\bAS (_\w+)", file.text))


def files_for(names: Iterable[str]) -> list[SqlFile]:
    """The files that define `names`, each after those it needs."""
    needs: dict[SqlFile, list[SqlFile]] = {}
    pending = [library()[name] for name in names]
    while pending:
        file = pending.pop(0)
        if file not in needs:
            needs[file] = [library()[name] for name in file.needs]
            pending += needs[file]
    return list(TopologicalSorter(needs).static_order())


def open_script(store_id: str) -> str:
    """The text of a store's open.sql."""
    locate = (sql_folder() / "locate.sql").read_text(encoding="utf-8")
    return "\n".join([_PREAMBLE, f"SET VARIABLE _store_id = {sql_text(store_id)};", locate, _whole_library()])


def pinned_script(root: Path, manifest_json: str) -> str:
    """A script like open.sql for one snapshot, wherever the shell is started."""
    settings = f"SET VARIABLE _root = {sql_text(str(root))};\nSET VARIABLE _manifest = {sql_text(manifest_json)};\n"
    return settings + _whole_library()


def _whole_library() -> str:
    return "\n".join(file.text for file in files_for(library()))

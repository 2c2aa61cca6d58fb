"""Which arrays of a nested file become which columns, given the format's own names and the user's --column."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from rollscope.errors import did_you_mean
from rollscope.readers.base import ROW
from rollscope.readers.columns import PAYLOAD, chosen_roles, roles_of, spare_name
from rollscope.readers.reading import Reading

SUCCESS_IN_INFOS = ("infos/success", "infos/is_success")
_OWN_NAMES = (*roles_of("steps"), "episode_id", "run", ROW)


def role_paths(
    defaults: Mapping[str, Sequence[str]], names: Sequence[str], has: Callable[[str], bool], reading: Reading
) -> dict[str, str]:
    """The path of each role's array. `names` are those at the top, and `has` says whether a deeper path exists."""

    def first_present(paths: Iterable[str]) -> str | None:
        for path in paths:
            top = path.partition("/")[0]
            if path in names or (top in names and has(path)):
                return path
        return None

    found = {role: first_present(paths) for role, paths in defaults.items()}
    for role, name in chosen_roles(reading.options.columns).items():
        if role not in _OWN_NAMES:
            raise reading.error(f"its rows are steps, so --column {role}= does not apply. Leave it out.")
        found[role] = first_present((name, name.replace(".", "/"))) if name else None
        if name and not found[role]:
            raise reading.error(f"--column {role}={name} names no array of it. {did_you_mean(name, names)}")
    paths = {role: path for role, path in found.items() if path}
    reading.column_names |= paths
    return paths


def column_paths(roles: Mapping[str, str], names: Iterable[str], reading: Reading) -> dict[str, str]:
    """The columns that may have to be read: those with a role, and the other names at the top."""
    columns = {role: path for role, path in roles.items() if role not in PAYLOAD or reading.keeps(role, payload=True)}
    for name in names:
        if name not in roles.values() and reading.keeps(name):
            columns[other_name(name, columns)] = name
    return columns


def other_name(name: str, taken: Iterable[str] = ()) -> str:
    """The name for a column that has no role, and must not be taken for one."""
    return spare_name(name, [*taken, *_OWN_NAMES])


def decides_figures(column: str) -> bool:
    return column in _OWN_NAMES and column not in PAYLOAD

"""Labels from --label, from --path-labels, and from key=value folders."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from rollscope.errors import UsageError, listing
from rollscope.options import IngestOptions
from rollscope.schema.tables import LABELLED, RESERVED

Labels = dict[str, str | None]
_NAME = r"[^\W\d]\w*"


class Labeller:
    def __init__(self, options: IngestOptions) -> None:
        self._given: Labels = {_checked(name, "--label"): str(value) for name, value in options.labels.items()}
        if problem := number_problem(self._given):
            raise UsageError(f"--label: {problem}")
        self._pattern = _compile(options.path_labels) if options.path_labels else None

    def labels(self, relative: str, pattern_path: str | None = None) -> Labels:
        """The labels of a file, by its path below PATH. The more explicit kind wins.

        `pattern_path` is what --path-labels is matched against, where that is not the same path.
        """
        return _folder_labels(relative) | (self.matched(pattern_path or relative) or {}) | self._given

    def matched(self, relative: str) -> Labels | None:
        """The fields of --path-labels, or None if the path does not fit it."""
        if self._pattern is None:
            return {}
        match = self._pattern.fullmatch(relative)
        return match.groupdict() if match else None


def _folder_labels(relative: str) -> Labels:
    """The labels of folders named `key=value`, as hive writers make them."""
    labels: Labels = {}
    for folder in relative.split("/")[:-1]:
        if match := re.fullmatch(rf"({_NAME})=(.*)", folder):
            name, value = match.groups()
            labels[_canonical(name)] = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
    return labels


def number_problem(labels: Mapping[str, str | None]) -> str | None:
    for name in ("seed", "iteration"):
        if (value := labels.get(name)) is not None and not re.fullmatch(r"[0-9]{1,18}", value):
            return f"the {name} must be a whole number from 0 up, not '{value}'. Use another name, such as {name}_name."
    return None


def _canonical(name: str) -> str:
    return name.lower() if name.lower() in RESERVED else name


def _checked(name: str, option: str) -> str:
    if not re.fullmatch(_NAME, name) or name.startswith("_"):
        raise UsageError(f"{option}: '{name}' is not a name. Use letters, digits and underscores, from a letter on.")
    if name.lower() in RESERVED and name.lower() not in LABELLED:
        option_for_it = {"run": " Use --run.", "algorithm": " Use policy, or algo."}.get(name, "")
        raise UsageError(
            f"{option}: '{name}' is one of rollscope's own columns. Of those, labels fill {listing(LABELLED, 20)}."
            f"{option_for_it}"
        )
    return _canonical(name)


def _compile(pattern: str) -> re.Pattern[str]:
    wildcards = {"**/": "(?:.*?/)?", "**": ".*?", "*": "[^/]*?", "?": "[^/]"}
    parts = []
    for token in re.findall(r"\{[^{}]*\}|\*\*/?|.", pattern.strip("/")):
        if len(token) > 1 and token.startswith("{"):
            parts.append(f"(?P<{_checked(token[1:-1], '--path-labels')}>[^/]+?)")
        else:
            parts.append(wildcards.get(token) or re.escape(token))
    try:
        # A pattern that fits a folder fits all that is in it.
        compiled = re.compile("".join(parts) + "(?:/.*)?")
    except re.error:
        raise UsageError(f"--path-labels '{pattern}' names a field twice.") from None
    if not compiled.groupindex:
        raise UsageError(f"--path-labels '{pattern}' has no field. Write one as in '{{policy}}-{{env}}/*'.")
    return compiled

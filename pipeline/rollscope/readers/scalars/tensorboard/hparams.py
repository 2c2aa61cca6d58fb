"""The two ways in which an event file holds hyperparameters: the hparams plugin, and CleanRL's table."""

from rollscope.readers.scalars.protobuf import Messages

EXPERIMENT = "_hparams_/experiment"
SESSION_START = "_hparams_/session_start_info"
SESSION_END = "_hparams_/session_end_info"
# PyTorch and tensorboardX add the suffix to the tag of a text. TensorFlow and Flax do not.
TABLE_TAGS = ("hyperparameters/text_summary", "hyperparameters")

# The fields of HParamsPluginData, SessionStartInfo, an entry of a map, and google.protobuf.Value, a line for each.
_SESSION_START_INFO = 3
_HPARAMS = 1
_KEY, _VALUE = 1, 2
_NUMBER, _STRING, _BOOL = 2, 3, 4


def of_sessions(contents: Messages) -> dict[str, object]:
    entries = contents.child(_SESSION_START_INFO).children(_HPARAMS)
    names, values = entries.single(_KEY).texts(), entries.child(_VALUE)
    by_kind: dict[int, list[object]] = {
        _NUMBER: list(values.doubles(_NUMBER).tolist()),
        _STRING: list(values.single(_STRING).texts()),
        _BOOL: list(values.integers(_BOOL).astype(bool).tolist()),
    }
    params: dict[str, object] = dict.fromkeys(names)
    for kind, of_kind in by_kind.items():
        for name, value, is_of_kind in zip(names, of_kind, values.has(kind), strict=True):
            if is_of_kind:
                params[name] = value
    return params


def of_table(text: str) -> dict[str, object]:
    """A Markdown table with a heading, a rule, and rows `|name|value|`. A value may hold pipes and line breaks."""
    _, _, rest = text.strip().partition("\n")
    rule, _, body = rest.partition("\n")
    if set(rule.strip()) - set("|-: ") or not body.startswith("|"):
        return {}
    rows = body.removeprefix("|").removesuffix("|").split("|\n|")
    cells = (row.partition("|") for row in rows)
    return {name.strip(): value.strip() for name, _, value in cells}

"""Users' text: kept as text in terminals, Markdown, LaTeX, spreadsheets and SQL, and sorted as people would."""

import re

# C0 and C1 controls, line and paragraph separators, and the marks that reorder a line.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        # LaTeX's default fonts have other signs in the places of these.
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        # At the start of a row, these would be taken as options of the line break before it.
        "[": "{[}",
        "*": "{*}",
    }
)
# TeX would join -- into a dash, and ,, into a quotation mark.
_LIGATURE = re.compile(r"([-,])(?=\1)")

# The same as _CONTROLS, less newline and tab, for RE2.
CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\x{2028}\x{2029}\x{202a}-\x{202e}\x{2066}-\x{2069}]"
# A cell that a spreadsheet would run, unless it is just a signed number. RE2 reads both patterns too.
FORMULA = r"^(\s*[=+@-]|[\t\r])"
SIGNED_NUMBER = r"^[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def for_terminal(text: str, keep: str = "") -> str:
    """Spell out control characters, except those in `keep`."""
    return _CONTROLS.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def for_markdown(text: str) -> str:
    return for_terminal(_MARKUP.sub(r"\\\g<0>", text))


def for_latex(text: str) -> str:
    return _LIGATURE.sub(r"\1{}", for_terminal(text).translate(_LATEX))


def for_spreadsheet(text: str) -> str:
    guard = "'" if re.match(FORMULA, text) and not re.match(SIGNED_NUMBER, text) else ""
    return guard + for_terminal(text, keep="\n\t")


def natural_key(name: object) -> list[tuple[str, int]]:
    """Sorts 2.jsonl before 10.jsonl."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]{0,30})", str(name))]


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"

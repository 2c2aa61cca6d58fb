"""Keeps keys, tokens and passwords out of the store. They are known by their names, or by their shapes."""

import re

from rollscope.readers.columns import normal

REDACTED = "<redacted>"

# These patterns are for names as `normal` spells them. `api_key` is a secret, and `reward_key` is not.
_SECRET_NAME = re.compile(
    r"(^|_)(pass(word|wd|phrase)|pwd|secret|credentials?|authorization|cookie|(db|smtp|proxy)_pass|webhook(_url)?|"
    r"(api|access|secret|private|auth|account|client|license|master|subscription|encryption|signing)_?keys?(_id)?|"
    r"(wandb|comet|neptune|openai|anthropic|gemini|azure|aws|hf|swanlab)_?key|"
    r"(api|auth|access|hub|hf)_?token)(_\d+)?$"
)
_SECRET_SECTION = re.compile(r"(?i)(^|[./])(secrets|credentials|passwords|api_keys)([./]|$)")
_ANY_TOKEN = re.compile(r"(^|_)token$")
_TOKEN_OF_A_TEXT = re.compile(
    r"(^|_)(eos|bos|eot|eod|pad|padding|unk|sep|cls|mask|stop|start|end|special|image|video|audio|think|answer|"
    r"per|by|first|last|next|max|min|num|new)_token$"
)
# What a secret's name may hold that is none: a flag, or where the secret is to be found.
_HARMLESS_VALUE = re.compile(r"(?i)true|false|none|null|\[\]|\$\{[\w.:]+\}|\$[a-z_]+|<redacted>")
# Such as <think>, [PAD] or an id.
_VOCABULARY_ENTRY = re.compile(r"<[^<>]*>|\[\w+\]|-?\d{1,7}")
# Under a name that only may be a secret's, such as `key`, a value of this shape is one.
_MAYBE_SECRET_NAME = re.compile(r"(^|_)(key|auth|sig|signature|login)$")
_RANDOM_TEXT = re.compile(r"(?=[^0-9]*[0-9])[A-Za-z0-9+/=%-]{20,}")

_KNOWN_SHAPES = re.compile(
    r"(?<![A-Za-z0-9_-])("
    r"sk-(ant|proj|or|svcacct)-[\w-]{20,}|sk-[A-Za-z0-9]{20,}|(hf|gsk|gh[pousr])_[A-Za-z0-9]{30,}|"
    r"(github_pat_|glpat-|wandb_v1_|xox[abprs]-|AIza)[\w-]{20,}|(AKIA|ASIA)[A-Z0-9]{16}\b|"
    r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
    r"|(?<=[Bb]earer )[\w.~+/=-]{8,}"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+|(?<=/api/webhooks/)[\w/-]+"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*"
)
# The password of user:password@host, and the token of https://token@host.
_URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)(?!\d+/)[^\s\"']{1,256}(?=@)")
_URL_TOKEN = re.compile(r"(https?://)[\w-]{16,}(?=@)")

_WORD = re.compile(r"[\w.-]+")
_VALUE = r"""(?P<value>(?<=")(\\.|[^"\\])+|(?<=')[^']+|(?<!["'])[^\s"'&\[{][^\s"'&]*)"""
# What follows a name, as in x=1, "x": "1" and "x": ["1"].
_ASSIGNED = re.compile(rf"""\\?["']?\s*[=:]\s*\\?["']?(?:Basic |Bearer )?{_VALUE}""")
_ASSIGNED_LIST = re.compile(r"""["']?\s*[=:]\s*(?P<value>\[[^\[\]]*\]|\{[^{}]*\})""")
# What follows an option, as in --x 1 and ["--x", "1"].
_ARGUMENT = re.compile(rf"""(?:["'],)?\s+["']?(?!--){_VALUE}""")


def is_secret_name(name: str) -> bool:
    spelled = normal(name)
    if _SECRET_NAME.search(spelled) or _SECRET_SECTION.search(name):
        return True
    return bool(_ANY_TOKEN.search(spelled)) and not _TOKEN_OF_A_TEXT.search(spelled)


def redacted(name: str, value: str | None) -> str | None:
    """The value of a param, with a mark in its place if it looks like a secret, or in that of each secret within it."""
    if not value:
        return value
    if _is_secret(name, value):
        return REDACTED
    value = _KNOWN_SHAPES.sub(REDACTED, value)
    value = _URL_PASSWORD.sub(rf"\1{REDACTED}", value)
    value = _URL_TOKEN.sub(rf"\1{REDACTED}", value)
    return _without_named_secrets(value)


def _is_secret(name: str, value: str) -> bool:
    if _HARMLESS_VALUE.fullmatch(value):
        return False
    spelled = normal(name)
    if is_secret_name(name):
        return not (_ANY_TOKEN.search(spelled) and _VOCABULARY_ENTRY.fullmatch(value))
    return bool(_MAYBE_SECRET_NAME.search(spelled) and _RANDOM_TEXT.fullmatch(value))


def _without_named_secrets(text: str) -> str:
    """For the names within a command line, a URL's query, or a printed list or dict."""
    pieces = []
    copied_to = 0
    for word in _WORD.finditer(text):
        name = word[0]
        if word.start() < copied_to or not (is_secret_name(name) or _MAYBE_SECRET_NAME.search(normal(name))):
            continue
        given = _value_after(word)
        if given and _is_secret(name, given["value"]):
            pieces += [text[copied_to : given.start("value")], REDACTED]
            copied_to = given.end("value")
    return "".join(pieces) + text[copied_to:]


def _value_after(word: re.Match[str]) -> re.Match[str] | None:
    patterns = [_ASSIGNED_LIST, _ASSIGNED]
    if word[0].startswith("-") or word[0] == "login":
        patterns.append(_ARGUMENT)
    matches = (pattern.match(word.string, word.end()) for pattern in patterns)
    return next(filter(None, matches), None)

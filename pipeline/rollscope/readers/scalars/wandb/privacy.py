"""Keeps who ran a job, and where, out of its config and title. The Trainer's `logging_dir` holds the host, for one."""

import re
from typing import Any

HOST, USER, EMAIL, REMOTE, FOLDER = "<host>", "<user>", "<email>", "<remote>", "/..."

_HOME = re.compile(r"(/home/|/Users/|[A-Za-z]:\\Users\\)[^/\\\s\"']+")
# All of an absolute path but its last name. What precedes it rules out URLs and relative paths.
_FOLDERS = re.compile(r"(?<![\w:/.~>}*])(/[^/\s\"',]+)+(?=/[^/\s])|\b[A-Za-z]:(\\[^\\\"',]+)+(?=\\[^\\])")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[A-Za-z][\w-]*(\.[\w-]+)*\.[A-Za-z]{2,}")
_NAMES_A_PERSON = re.compile(r"(?i)user|entity|owner|author|login|(run|exp|experiment)_?name")


class Identity:
    """The host, user, e-mail address, git remote and folder that W&B recorded."""

    def __init__(self) -> None:
        self._marks: dict[str, str] = {}

    def hide(self, texts: list[str], mark: str) -> None:
        for text in filter(None, texts):
            if mark == FOLDER and not _FOLDERS.match(text):
                continue  # A folder such as /tmp tells nothing.
            self._marks[text] = mark
            if mark == HOST and text[0].isalpha():
                short_name, _, _ = text.partition(".")
                self._marks[short_name] = mark

    def hidden_in(self, text: str) -> str:
        for private in sorted(self._marks, key=len, reverse=True):
            if private in text:
                whole_word = rf"(?<![A-Za-z0-9<]){re.escape(private)}(?![A-Za-z0-9>])"
                text = re.sub(whole_word, self._marks[private], text)
        # Old files do not say who the user is.
        text = _HOME.sub(rf"\1{USER}", text)
        return _ADDRESS.sub(EMAIL, _FOLDERS.sub(FOLDER, text))

    def hidden_in_config(self, config: dict[str, Any]) -> dict[str, Any]:
        return {key: self._hidden_in_value(key, value) for key, value in config.items()}

    def _hidden_in_value(self, key: str, value: object) -> object:
        if isinstance(value, dict):
            return self.hidden_in_config(value)
        if isinstance(value, list):
            return [self._hidden_in_value(key, each) for each in value]
        if not isinstance(value, str):
            return value
        # A user called adam still has an optimizer.
        is_namesake = self._marks.get(value) == USER and not _NAMES_A_PERSON.search(key)
        return value if is_namesake else self.hidden_in(value)

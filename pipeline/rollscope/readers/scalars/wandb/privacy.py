"""Keeps who ran a job, and where, out of its config and title. The Trainer's `logging_dir` holds the host, for one."""

import re
from typing import Any

_HOME = re.compile(r"(/home/|/Users/|[A-Za-z]:\\Users\\)[^/\\\s\"']+")
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[A-Za-z][\w-]*(\.[\w-]+)*\.[A-Za-z]{2,}")
_NAMES_A_PERSON = re.compile(r"(?i)user|entity|owner|author|login|name|who")


class Identity:
    """The host, user, e-mail address, git remote and paths that W&B recorded."""

    def __init__(self) -> None:
        self._kinds: dict[str, str] = {}

    def add(self, kind: str, texts: list[str]) -> None:
        for text in texts:
            # A relative path, or a folder such as /tmp, tells nothing.
            is_telling = text.count("/") + text.count("\\") > 1 if kind == "path" else bool(text)
            if is_telling:
                self._kinds[text] = kind
            if is_telling and kind == "host" and text[0].isalpha():
                self._kinds[text.partition(".")[0]] = kind

    def hidden_in(self, text: str) -> str:
        """The text with a mark such as `<host>` in the place of each, and `~` for a home folder."""
        for private in sorted(self._kinds, key=len, reverse=True):
            if private in text:
                whole_word = rf"(?<![A-Za-z0-9<]){re.escape(private)}(?![A-Za-z0-9>])"
                text = re.sub(whole_word, f"<{self._kinds[private]}>", text)
        return _EMAIL.sub("<email>", _HOME.sub("~", text))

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
        is_namesake = self._kinds.get(value) == "user" and not _NAMES_A_PERSON.search(key)
        return value if is_namesake else self.hidden_in(value)

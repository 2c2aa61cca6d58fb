"""Answers from the store's latest commit."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.views.context import Ask, Context, Settings
from rollscope.views.panels import answer_to, for_page

# These need the diagnosis, which can take many seconds.
_SLOW_PANELS = ("findings", "checks", "trials")
_MOST_KEPT_BYTES = 32_000_000


@dataclass(frozen=True)
class Followed:
    """A store that may grow, and what to show of it."""

    # It gives a text that changes with each commit.
    version: Callable[[], str]
    open_session: Callable[[], Session]
    selection: Selection
    settings: Settings


@dataclass
class _Lane:
    """One connection, which answers one question at a time."""

    followed: Followed
    lock: threading.Lock = field(default_factory=threading.Lock)
    version: str | None = None
    context: Context | None = None
    answers: dict[Ask, bytes] = field(default_factory=dict)

    def answer(self, ask: Ask) -> bytes:
        with self.lock:
            context = self._latest()
            if ask not in self.answers:
                if sum(map(len, self.answers.values())) > _MOST_KEPT_BYTES:
                    self.answers.clear()
                self.answers[ask] = msgspec.json.encode(for_page(context, answer_to(context, ask)))
            return self.answers[ask]

    def close(self) -> None:
        if self.context:
            self.context.session.__exit__()
        self.context, self.answers = None, {}

    def _latest(self) -> Context:
        version = self.followed.version()
        if self.context is None or version != self.version:
            self.close()
            session = self.followed.open_session()
            session.confine()
            self.context, self.version = Context(session, self.followed.selection, self.followed.settings), version
        return self.context


class Snapshots:
    """Slow questions have a connection of their own, so that no curve waits for them."""

    def __init__(self, followed: Followed) -> None:
        self.version = followed.version
        self._quick, self._slow = _Lane(followed), _Lane(followed)

    def answer(self, ask: Ask) -> bytes:
        """As JSON."""
        is_slow = ask.panel in _SLOW_PANELS or bool(ask.text)
        return (self._slow if is_slow else self._quick).answer(ask)

    def interrupt(self) -> None:
        """Ends the queries that are running."""
        for lane in (self._quick, self._slow):
            if context := lane.context:
                context.session.connection.interrupt()

    def close(self) -> None:
        for lane in (self._quick, self._slow):
            with lane.lock:
                lane.close()

"""Answers from the store's latest commit."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from rollscope.errors import RollscopeError
from rollscope.views.context import Ask, Context
from rollscope.views.panels import answer_to, for_page

# These need the diagnosis, which can take many seconds.
_SLOW_PANELS = ("findings", "checks", "trials")
_MOST_KEPT_BYTES = 32_000_000
_LOOK_EVERY_S = 0.02
# A diagnosis begins when no quick question has come for the first of these, or after the second.
_LULL_S, _LONGEST_DEFERRAL_S = 0.3, 5.0
_STOPPING = "The server is stopping."


@dataclass(frozen=True)
class Followed:
    """A store that may grow."""

    # It gives a text that changes whenever there is more to show.
    version: Callable[[], str]
    open_context: Callable[[], Context]


@dataclass
class _Lane:
    """One connection, which answers one question at a time."""

    followed: Followed
    lock: threading.Lock = field(default_factory=threading.Lock)
    # It keeps an interrupt from meeting a connection that is being closed.
    closing: threading.Lock = field(default_factory=threading.Lock)
    version: str | None = None
    context: Context | None = None
    answers: dict[Ask, bytes] = field(default_factory=dict)
    is_stopped: bool = False

    def answer(self, ask: Ask) -> bytes:
        with self.lock:
            if self.is_stopped:
                raise RollscopeError(_STOPPING)
            try:
                return self._answer(self._latest(), ask)
            except KeyboardInterrupt:
                if not self.is_stopped:
                    raise
                raise RollscopeError(_STOPPING) from None

    def stop(self) -> None:
        """An answer takes many queries, and an interrupt ends only the one that is running."""
        self.is_stopped = True
        while not self.lock.acquire(timeout=_LOOK_EVERY_S):
            with self.closing:
                if self.context:
                    self.context.session.connection.interrupt()
        self._close()
        self.lock.release()

    def _answer(self, context: Context, ask: Ask) -> bytes:
        if ask not in self.answers:
            if sum(map(len, self.answers.values())) > _MOST_KEPT_BYTES:
                self.answers.clear()
            self.answers[ask] = msgspec.json.encode(for_page(context, answer_to(context, ask)))
        return self.answers[ask]

    def _close(self) -> None:
        with self.closing:
            if self.context:
                self.context.session.__exit__()
            self.context, self.answers = None, {}

    def _latest(self) -> Context:
        version = self.followed.version()
        if self.context is None or version != self.version:
            self._close()
            self.context, self.version = self.followed.open_context(), version
        return self.context


class Snapshots:
    """Slow questions have a connection of their own, so that no curve waits for them."""

    def __init__(self, followed: Followed) -> None:
        self.version = followed.version
        self._quick, self._slow = _Lane(followed), _Lane(followed)

    def answer(self, ask: Ask) -> bytes:
        """As JSON."""
        if ask.panel in _SLOW_PANELS and self._slow.version != self.version():
            self._await_lull()
        is_slow = ask.panel in _SLOW_PANELS or bool(ask.text)
        return (self._slow if is_slow else self._quick).answer(ask)

    def prepare(self) -> None:
        """Works out what every page asks first, while the browser opens. If that fails, the page will say so."""
        with suppress(RollscopeError, OSError):
            self.answer(Ask("index"))

    def stop(self) -> None:
        """Ends the queries that are running, and refuses all later questions."""
        self._quick.stop()
        self._slow.stop()

    def _await_lull(self) -> None:
        """Much of a diagnosis is Python, which would take turns with the charts that are asked for at the same time."""
        began = busy_at = now = time.monotonic()
        while now - busy_at < _LULL_S and now - began < _LONGEST_DEFERRAL_S:
            time.sleep(_LOOK_EVERY_S)
            now = time.monotonic()
            if self._quick.lock.locked():
                busy_at = now

"""What the page shows of a store, while a job or the first read of its files has filled only a part of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from rollscope.diagnosis.diagnosis import Diagnosis
from rollscope.errors import UsageError
from rollscope.notices import Notice
from rollscope.options import StoreRoot
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.store.manifest import Manifest, commit_version
from rollscope.verdicts.trial_values import require_name
from rollscope.views.context import Context, Settings
from rollscope.views.extent import scopes_of, shown_runs, trials_of

# The first read commits every few seconds. To draw each of those commits would slow it.
_FIRST_READ_SHOWN_EVERY_S = 15
_PARTLY_READ = Notice("other", "The files are still being read. The diagnosis follows when all of them are.")


@dataclass(frozen=True)
class State:
    """What the page says of the server."""

    status: str
    # Such as a source that cannot be read.
    notices: tuple[Notice, ...] = ()


@dataclass
class Watched:
    root: StoreRoot
    # Given a manifest, the session shows that in place of the store's own.
    open_session: Callable[[Manifest | None], Session]
    selection: Selection
    settings: Settings
    # The viewer fills the store itself. What the options name may then be still to come.
    is_of_files: bool
    has_been_read: bool = False
    refusals: tuple[Notice, ...] = ()
    _awaited: tuple[Notice, ...] = ()
    _started: float = field(default_factory=time.monotonic)

    def version(self) -> str:
        if self._is_partly_read():
            return f"reading-{(time.monotonic() - self._started) // _FIRST_READ_SHOWN_EVERY_S:.0f}"
        return commit_version(self.root)

    def state(self) -> State:
        if self._is_partly_read():
            return State("Reading", (_PARTLY_READ,))
        status = "Following the files" if self.is_of_files else "Following the store"
        return State(status, (*self.refusals, *self._awaited))

    def open_context(self) -> Context:
        settings = self.settings
        if self._is_partly_read():  # Half of a run's files would give findings that the whole run does not.
            settings = replace(settings, diagnosis=Diagnosis([], [], {}, []))
        context = Context(self.open_session(None), self.selection, settings)
        if self.is_of_files:
            context, awaited = self._as_far_as_written(context)
            self._awaited = tuple(Notice("other", message) for message in awaited)
        return context

    def _is_partly_read(self) -> bool:
        return self.is_of_files and not self.has_been_read

    def _as_far_as_written(self, context: Context) -> tuple[Context, list[str]]:
        """Without what the job has not written yet, and a message for each such thing."""
        metrics, awaited = [], []
        for name in context.settings.metrics:
            try:
                require_name(context.session, name, "metric")
                metrics.append(name)
            except UsageError as error:
                awaited.append(f"A curve is waited for. {error}")
        context.settings = replace(context.settings, metrics=tuple(metrics))
        if context.selection != Selection():
            try:
                for selected in (scopes_of, trials_of, shown_runs):
                    selected(context)
            except UsageError as error:
                context.session.__exit__()
                nothing = Context(self.open_session(Manifest()), Selection(), replace(context.settings, metrics=()))
                return nothing, [f"Nothing is shown until the data fits the options. {error}"]
        return context, awaited

"""The viewer."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from rollscope.api.data import Store, as_paths, is_one_store, refuse_reading_options, with_run_named
from rollscope.api.wording import naming_arguments
from rollscope.errors import InputError, UsageError, counted
from rollscope.ingestion.report import Ingested, Progress
from rollscope.notices import Notice
from rollscope.options import IngestOptions, ReadArguments, Resources, StoreRoot, StrPath, store_path
from rollscope.query.conditions import Condition
from rollscope.query.origin import Origin
from rollscope.query.selection import Names, Selection
from rollscope.query.session import Session
from rollscope.store.manifest import Manifest, read_manifest

if TYPE_CHECKING:
    from rollscope.viewer.snapshots import Snapshots
    from rollscope.viewer.watched import Watched
    from rollscope.views.context import Settings

# Each of the server's two connections may use this much, unless a limit is given.
_MEMORY_OF_A_CONNECTION = "600MB"
_MOST_REFUSALS_SHOWN = 5


@dataclass(frozen=True)
class Viewing:
    """What to serve, and where."""

    data: Store | StrPath | Sequence[StrPath] | None
    selection: Selection
    reading: IngestOptions
    settings: "Settings"
    host: str = "127.0.0.1"
    port: int | None = None
    allowed_hosts: tuple[str, ...] = ()


@dataclass
class Viewer:
    """A server that is listening. Its store grows only while `follow` runs."""

    url: str
    watched: "Watched"
    _snapshots: "Snapshots"
    _viewing: Viewing
    # None where the data is a store, which another process may write.
    _paths: list[StrPath] | None
    stop: threading.Event = field(default_factory=threading.Event)

    def follow(self, progress: Progress | None = None) -> Iterator[Ingested | InputError]:
        """Reads the paths until `stop` is set, and yields what came of each ingest."""
        if self._paths is None:
            self._snapshots.prepare()
            self.stop.wait()
            return
        from rollscope.ingestion.follow import follow
        from rollscope.ingestion.ingest import Target

        watched = self.watched
        options = with_run_named(self._viewing.reading, self._paths, self._viewing.selection)
        for outcome in follow(self._paths, Target(watched.root), options, progress or Progress(), self.stop):
            watched.refusals = _as_notices([str(outcome)] if isinstance(outcome, InputError) else outcome.refusals)
            if not watched.has_been_read:
                watched.has_been_read = True
                self._snapshots.prepare()
            yield outcome


@contextmanager
def viewer_of(viewing: Viewing) -> Iterator[Viewer]:
    """Paths are read into a store that is deleted afterwards."""
    # Late, so that listing the commands does not import a server.
    from rollscope.viewer.app import application
    from rollscope.viewer.guard import Guard
    from rollscope.viewer.server import listening_socket, serving, url_of
    from rollscope.viewer.snapshots import Followed, Snapshots
    from rollscope.viewer.watched import Watched
    from rollscope.views.context import Ask

    with ExitStack() as stack:
        root, paths = _store_and_paths(viewing, stack)
        open_session = _opener(root, viewing.reading)
        watched = Watched(root, open_session, viewing.selection, viewing.settings, is_of_files=paths is not None)
        snapshots = Snapshots(Followed(watched.version, watched.open_context))
        stack.callback(snapshots.stop)
        if paths is None and (viewing.selection != Selection() or viewing.settings.metrics):
            snapshots.answer(Ask("index"))  # A wrong --run, --where, --by or --metric is refused now.
        elif viewing.selection.where:
            with open_session(None) as session:
                Condition(session.connection, viewing.selection.where)  # No later data would mend its syntax.
        listener = stack.enter_context(closing(listening_socket(viewing.host, viewing.port)))
        guard = Guard.of(viewing.host, listener.getsockname()[0], viewing.allowed_hosts)
        stack.enter_context(serving(application(snapshots, guard, watched.state), listener))
        stack.callback(snapshots.stop)  # Also before the server stops, which waits for its requests.
        yield Viewer(url_of(listener, guard.token), watched, snapshots, viewing, paths)


def _as_notices(refusals: Sequence[str]) -> tuple[Notice, ...]:
    messages = list(refusals[:_MOST_REFUSALS_SHOWN])
    if hidden := len(refusals) - len(messages):
        messages.append(f"And {counted(hidden, 'more source')} cannot be read.")
    return tuple(Notice("source-refused", message, "error") for message in messages)


def _store_and_paths(viewing: Viewing, stack: ExitStack) -> tuple[StoreRoot, list[StrPath] | None]:
    paths: list[StrPath] | None = [str(store_path(None))] if viewing.data is None else as_paths(viewing.data)
    if not paths:
        raise UsageError("The viewer needs a store or paths. To view a table, ingest it first.")
    if viewing.data is None or isinstance(viewing.data, Store) or is_one_store(paths):
        refuse_reading_options(replace(viewing.reading, profiled_iterations=None, signals={}))
        root = Store(paths[0]).path
        read_manifest(root)  # A store that is missing or too new is refused now.
        return root, None

    # Late, since a viewer on a store needs none of it.
    from rollscope.ingestion.plan.checks import check_options
    from rollscope.sources.roots import runs_of
    from rollscope.store.writer import open_writer

    check_options(viewing.reading)
    runs_of(paths)  # A mistyped path is refused, and not waited for.
    root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rollscope-")))
    with open_writer(root):  # This makes the store, so that the page has one to show from the start.
        return root, paths


def _opener(root: StoreRoot, reading: IngestOptions) -> Callable[[Manifest | None], Session]:
    limit = reading.resources.memory_bytes
    resources = Resources(reading.threads, f"{max(limit // 2, 2**28)}B" if limit else _MEMORY_OF_A_CONNECTION)

    def open_session(manifest: Manifest | None) -> Session:
        session = Session(root, resources, reading.profiled_iterations, reading.signals, manifest=manifest)
        session.confine()
        # A command names the store, since the ids of a folder that grew are not those of a fresh read.
        session.origin = Origin.of([str(root)], IngestOptions(signals=reading.signals))
        return session

    return open_session


@naming_arguments
def view(
    data: Store | StrPath | Sequence[StrPath] | None = None,
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    allow_host: Names = None,
    title: str | None = None,
    success_threshold: float | None = None,
    tolerance: float | None = None,
    metric: Names = None,
    run: Names = None,
    where: str | None = None,
    by: Names = None,
    pool_splits: bool = False,
    **reading: Unpack[ReadArguments],
) -> None:
    """Serve the page over a whole store or a running job's files. It prints its URL, and runs until it is interrupted.

    Args:
        data: A store, or one or more paths. By default the default store.
        host: The address to listen on. Any but a loopback one needs the token that the URL has.
        port: By default 7655, or any free one if that is taken.
        allow_host: Further names to answer to in the Host header, such as a proxy's.
        title: The page's heading. By default the runs' names.
        success_threshold: A return of this or more is a success. By default the source's own flag says.
        tolerance: Rewards this close count as equal within a group. By default 1e-6.
        metric: Signals or logged names to open with, besides the main ones. The first also ranks the settings.
        run: Only this run, or these runs.
        where: Only the episodes for which this SQL is true, such as "env = 'CartPole-v1'".
        by: Columns or labels that divide the series, besides run, env, policy, split and unit of length.
        pool_splits: Pool training and validation episodes, which are otherwise kept apart.
        **reading: How to read paths, as for `ingest`; and `threads` and `memory_limit`.
    """
    from rollscope.views.context import Settings

    settings = Settings(title, success_threshold, tolerance, _listed(metric))
    selection = Selection.of(run, where, by, pool_splits)
    viewing = Viewing(data, selection, IngestOptions.of(reading), settings, host, port, _listed(allow_host))
    with suppress(KeyboardInterrupt), viewer_of(viewing) as viewer:
        print(viewer.url, flush=True)
        for _ in viewer.follow():
            pass


def _listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())

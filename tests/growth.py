"""Ingests a file while it grows, and compares the store with one fresh ingest after every step."""

import shutil
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import rollscope

_QUERIES = (
    "FROM episodes ORDER BY episode_id",
    "FROM steps ORDER BY episode_id, step",
    "FROM texts ORDER BY episode_id",
    "FROM trainer_metrics ORDER BY ALL",
    "FROM _stored('tool_uses') ORDER BY ALL",
    "SELECT episode_id, steps, digest FROM _stored('inspections') ORDER BY ALL",
    "SELECT * EXCLUDE (times), sum(times) FROM _stored('outcomes') GROUP BY ALL ORDER BY ALL",
    "SELECT source, reader, fingerprint, rows, episodes, skipped_rows, is_partial, warnings, names FROM sources",
    "FROM notices ORDER BY ALL",
)


def tables(store):
    """Every table as text, in which NaN equals itself, with the names and types of its columns."""
    opened = rollscope.Store(store)
    frames = {query: rollscope.sql(query, opened) for query in _QUERIES}
    return {query: (dict(frame.schema), [repr(row) for row in frame.rows()]) for query, frame in frames.items()}


def _ingest(path, store, options):
    """The report, or None if the file is refused, as one that is cut inside its header may be."""
    with suppress(rollscope.InputError):
        return rollscope.ingest(path, store, **options)
    return None


def grow(path, content, cuts, **options):
    """Writes `content` up to each cut and then whole. Returns, for each step, whether reading went on from a cursor."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content.encode() if isinstance(content, str) else content
    went_on = []
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", rollscope.RollscopeWarning)
        grown, fresh = Path(folder, "grown"), Path(folder, "fresh")
        for end in sorted({*cuts, len(content)}):
            path.write_bytes(content[:end])
            shutil.rmtree(fresh, ignore_errors=True)
            report, expected = _ingest(path, grown, options), _ingest(path, fresh, options)
            assert (report is None) == (expected is None), f"only one of the two ingests refused {end} bytes"
            if report:
                assert tables(grown) == tables(fresh), f"after {end} bytes"
            went_on.append(bool(report and report.continued))
        assert report, "the whole file was refused"
    return went_on

"""The stored texts of chosen episodes, a few megabytes at a time and in the order of their ids.

DuckDB would have to hold all texts to put them in order, so they are read from the store's files and handed to it.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rollscope.query.session import Session
from rollscope.schema.arrow import arrow_schema
from rollscope.store.files import open_file
from rollscope.store.manifest import DataFile

# The name under which queries find the stored rows of the present batch.
TEXTS = "_exported_texts"
# What an episode counts for beside its texts.
_ROW_BYTES = 160

Ids = NDArray[np.int64]


@dataclass(frozen=True)
class _RowGroup:
    file: DataFile
    number: int
    row_bytes: int
    # Where its episodes are among the chosen ones.
    places: Ids


def text_batches(session: Session, episodes: str, budget: int) -> Iterator[tuple[int, int]]:
    """The first and last id of each batch of the table `episodes`. Until the next, the view TEXTS has their texts."""
    ids: Ids = session.arrays(f"SELECT episode_id FROM {episodes} ORDER BY episode_id")["episode_id"]
    groups = list(_row_groups(session, ids))
    sizes = np.full(len(ids), _ROW_BYTES)
    for group in groups:
        sizes[group.places] += group.row_bytes
    batch_of_episode = (np.cumsum(sizes) - sizes) // budget
    groups_of_batch = defaultdict(list)
    for index, group in enumerate(groups):
        for batch in np.unique(batch_of_episode[group.places]):
            groups_of_batch[batch].append(index)

    # As a rule, a batch starts in the row group in which the one before it ended.
    read = lru_cache(maxsize=1)(partial(_read, session, groups))
    starts = np.flatnonzero(np.diff(batch_of_episode, prepend=-1))
    for start, end in pairwise([*starts, len(ids)]):
        wanted = pa.array(ids[start:end])
        parts = [arrow_schema("texts").empty_table()]
        for index in groups_of_batch[batch_of_episode[start]]:
            rows = read(index)
            parts.append(rows.filter(pc.is_in(rows["episode_id"], wanted)))
        session.connection.register(TEXTS, pa.concat_tables(parts, promote_options="permissive"))
        yield int(ids[start]), int(ids[end - 1])


def _row_groups(session: Session, ids: Ids) -> Iterator[_RowGroup]:
    """Those that have a text of these episodes."""
    for file in session.manifest.files_of("texts"):
        if ids.searchsorted(file.first_id) == ids.searchsorted(file.last_id, "right"):
            continue
        with open_file(session.root, file) as parquet:
            for number in range(parquet.num_row_groups):
                stored = parquet.read_row_group(number, ["episode_id"])["episode_id"].to_numpy()
                places = np.minimum(ids.searchsorted(stored), len(ids) - 1)
                places = places[ids[places] == stored]
                if len(places):
                    row_bytes = parquet.metadata.row_group(number).total_byte_size // len(stored)
                    yield _RowGroup(file, number, row_bytes, places)


def _read(session: Session, groups: list[_RowGroup], index: int) -> pa.Table:
    with open_file(session.root, groups[index].file) as parquet:
        return parquet.read_row_group(groups[index].number, use_threads=False)

"""What a store holds, read from its files without rollscope's SQL."""

from collections import Counter, defaultdict
from pathlib import Path

import pyarrow.parquet as pq

import rollscope
from rollscope.schema.tables import IDS_PER_SOURCE
from rollscope.store.manifest import read_manifest


def contents(root):
    """Each source's fingerprint and episodes, by run and name, after checking that the tables agree."""
    assert rollscope.Store(root).verify() == []
    rows = defaultdict(list)
    for file in read_manifest(Path(root)).files:
        with pq.ParquetFile(Path(root, file.path)) as parquet:
            rows[file.table] += parquet.read(use_threads=False).to_pylist()

    sources = {row["source_id"]: row for row in rows["sources"]}
    episodes = {row["episode_id"]: row for row in rows["episodes"]}
    assert (len(sources), len(episodes)) == (len(rows["sources"]), len(rows["episodes"]))
    rewards = defaultdict(list)
    for row in rows["steps"]:
        rewards[row["episode_id"]].append(row["reward"])
    assert {number: (len(each), sum(each)) for number, each in rewards.items()} == {
        number: (row["length"], row["total_reward"])
        for number, row in episodes.items()
        if row["length_unit"] == "steps"
    }
    assert sorted(row["episode_id"] for row in rows["texts"]) == sorted(episodes.keys() - rewards.keys())
    counts = Counter(number // IDS_PER_SOURCE for number in episodes)
    assert counts == Counter({number: row["episodes"] for number, row in sources.items()})

    found = {(row["run"], row["source"]): (row["fingerprint"], []) for row in sources.values()}
    assert len(found) == len(sources)
    for _, row in sorted(episodes.items()):
        found[row["run"], row["source"]][1].append((row.get("episode_key"), row["length"], row["total_reward"]))
    return found


def leftovers(root):
    """All that is in a store besides its fixed files, its locks, its caches and what the manifest lists."""
    listed = {file.path for file in read_manifest(Path(root)).files}
    fixed = {"manifest.json", "open.sql", "empty.parquet", "data", "writers"}
    paths = (path for path in Path(root).rglob("*") if path.suffix not in (".lock", ".seen"))
    return {str(path.relative_to(root)) for path in paths} - listed - fixed

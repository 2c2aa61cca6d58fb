import pytest

import rollscope
from rollscope.readers.text import stream

GROUPS = """
    SELECT list(total_reward ORDER BY total_reward DESC) AS rewards FROM episodes
    GROUP BY run, split, iteration, env, policy, seed, group_id ORDER BY rewards
"""


class Ingested:
    """The test's default store, after an ingest."""

    def __init__(self, data, **options):
        self.report = rollscope.ingest(data, **options)
        self.warnings = "\n".join(self.report.warnings)

    def rows(self, query):
        return rollscope.sql(query).rows()

    def distinct(self, columns):
        return self.rows(f"SELECT DISTINCT {columns} FROM episodes LEFT JOIN texts USING (episode_id) ORDER BY ALL")

    @property
    def groups(self):
        """Each group's rewards, highest first, with the groups in ascending order."""
        return [rewards for (rewards,) in self.rows(GROUPS)]


@pytest.fixture
def ingest():
    return Ingested


@pytest.fixture(params=["one block", "many blocks"])
def blocks(request, monkeypatch):
    """Runs a test again with its files read a few lines at a time, as large ones are."""
    if request.param == "many blocks":
        monkeypatch.setattr(stream, "BLOCK_BYTES", 400)

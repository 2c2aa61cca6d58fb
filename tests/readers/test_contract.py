"""What every reader must do. A new one inherits these tests by adding a sample."""

from importlib import import_module
from pathlib import Path

import pytest

import rollscope
from rollscope.readers.registry import READERS
from tests.support import PROJECT, snapshot

SAMPLES = {
    name: make
    for path in sorted((PROJECT / "tests/samples").glob("[a-z]*.py"))
    for name, make in import_module(f"tests.samples.{path.stem}").SAMPLES.items()
}


@pytest.fixture(params=READERS)
def sample(request, tmp_path):
    (folder := tmp_path / "input [1]").mkdir()
    SAMPLES[request.param](folder)
    return request.param, folder


def test_it_finds_its_sample_and_leaves_the_folder_as_it_was(sample):
    reader, folder = sample
    before = snapshot(folder)
    assert rollscope.ingest(folder).rows > 0
    assert set(rollscope.sql("FROM sources")["reader"]) == {reader}
    assert snapshot(folder) == before
    again = rollscope.ingest(folder)
    assert (again.added, again.replaced, again.rows) == (0, 0, 0)
    assert rollscope.Store().verify() == []


def test_a_query_on_the_path_equals_one_on_the_store(sample):
    rollscope.ingest(sample[1])
    assert rollscope.evaluate(sample[1]).equals(rollscope.evaluate())


def test_a_file_cut_in_half_is_no_crash(sample, cli):
    largest = max((path for path in Path(sample[1]).rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[: largest.stat().st_size // 2])
    assert cli("ingest", sample[1], code=None).code in (0, 3)


def test_the_docs_name_it(sample):
    assert any(f"`{sample[0]}`" in path.read_text() for path in (PROJECT / "docs").glob("*.md"))

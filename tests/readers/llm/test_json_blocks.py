"""The JSON Lines parser's fast paths must agree with reading line by line."""

import math

import pytest

import rollscope
from rollscope.errors import InputError
from rollscope.options import ReadOptions
from rollscope.readers.base import ROW
from rollscope.readers.llm import records
from rollscope.readers.reading import Reading
from rollscope.readers.text.json_rows import read_json_lines
from rollscope.sources.location import Location
from tests.support import write


def parse(text, tmp_path):
    reading = Reading.of(Location.local(write("a.jsonl", text)), ReadOptions(), tmp_path)
    with read_json_lines(reading) as table:
        return [row for each in table.read() for row in each.to_pylist()]


def test_blank_lines_keep_their_numbers(tmp_path):
    assert parse('{"a": 1}\n\n \n{"a": 2}\n', tmp_path) == [{"a": 1, ROW: 1}, {"a": 2, ROW: 4}]


@pytest.mark.parametrize("line", ["null", "[1]", '{"a": 1} {"a": 2}'])
def test_a_line_that_is_not_one_object_is_refused(line, tmp_path):
    with pytest.raises(InputError, match="line 2"):
        parse(f'{{"a": 0}}\n{line}\n', tmp_path)


@pytest.mark.parametrize("opening", ['{"a":', '{"a":\n'])
def test_deep_nesting_is_refused_without_a_crash(opening, tmp_path):
    with pytest.raises(InputError, match="line 1"):
        parse(opening * 200_000 + "1" + "}" * 200_000 + "\n", tmp_path)


ODD_VALUES = [None, 1, 2.5, True, "x", "2024-01-01", math.nan, 2**53 + 1, 2**70, [1], {"a": 1}, "\ud83d", "\0\u2028"]


@pytest.mark.parametrize("key", ["output", "gts", "acc", "score", "late"])
@pytest.mark.notices("not-a-flag", "partial-credit", "skipped-rows")
def test_uniform_dumps_are_read_as_any_other(monkeypatch, key):
    """Each file is uniform but for one value, which Arrow's parser must read exactly or leave to the other one."""
    usual = {"input": "p", "output": "é", "gts": 18, "acc": 0.5, "score": 1.0, "step": 1}
    for number, value in enumerate(ODD_VALUES):
        write(f"run/{number}.jsonl", [usual, usual | {key: value}])
        write(f"run/first-{number}.jsonl", [usual | {key: value}, usual])

    def stored():
        frame = rollscope.sql("FROM episodes JOIN texts USING (episode_id) ORDER BY 1, 2, 3", "run", skip_bad_rows=True)
        return frame.write_json()

    fast = stored()
    monkeypatch.setattr(records, "flat_objects", lambda block: None)
    assert fast == stored()

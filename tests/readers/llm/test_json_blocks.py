"""The JSON Lines parser's fast paths must agree with reading line by line."""

import pytest

from rollscope.errors import InputError
from rollscope.options import IngestOptions
from rollscope.readers.base import ROW, Context
from rollscope.readers.text.json_rows import read_json_lines
from tests.support import write


def parse(text, tmp_path):
    with read_json_lines(Context(write("a.jsonl", text), IngestOptions(), tmp_path)) as table:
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

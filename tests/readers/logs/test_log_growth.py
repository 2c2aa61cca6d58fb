"""A log that is ingested while it is written gives the same store as one ingest of the whole."""

import json
import random
from itertools import accumulate

import pytest

from tests.growth import grow
from tests.samples.logs import mindspeed_line, verl_line


def json_line(step, metrics):
    return json.dumps({"step": step, "data": metrics}) + "\n"


def ends_of(lines):
    return list(accumulate(len(line.encode()) for line in lines))


@pytest.mark.long
@pytest.mark.parametrize("write_line", [verl_line, mindspeed_line, json_line])
class TestEveryFormat:
    def test_ordinary_growth_goes_on_from_the_cursor_wherever_it_is_cut(self, write_line):
        chance = random.Random(write_line.__name__)
        lines = []
        for step in range(6):
            lines.append(write_line(step, {"timing/gen": chance.random(), "actor/lr": 1}))
            if write_line is not json_line:
                lines.append("Training:  5%|▌  | 1/20\rTraining: 10%|█  | 2/20\r\n")
            lines.append(write_line(step, {"val/acc": chance.random()}))
        ends = ends_of(lines)
        cuts = chance.sample(range(ends[0], ends[-1]), 4)
        assert grow("run/train.log", "".join(lines), cuts) == [False] + [True] * 4

    def test_restarts_give_the_same_store_wherever_they_are_cut(self, write_line):
        chance = random.Random(write_line.__name__)
        steps = [*range(12), *range(1, 16), 14, 15, 15, 16, 17, 18]
        lines = [
            write_line(step, {chance.choice(["timing/gen", "val/acc"]): chance.random(), "val/n": index})
            for index, step in enumerate(steps)
        ]
        ends = ends_of(lines)
        assert any(grow("run/train.log", "".join(lines), chance.sample(range(ends[0], ends[-1]), 5)))


@pytest.mark.long
def test_only_the_line_that_goes_back_reads_the_whole_log():
    lines = [verl_line(step, {"timing/gen": index}) for index, step in enumerate([1, 2, 3, 3, 2, 3, 4, 5])]
    assert grow("run/train.log", "".join(lines), ends_of(lines)) == [False, True, True, True, False, True, True, True]


@pytest.mark.long
def test_more_repeats_than_are_listed_are_counted_on():
    lines = [verl_line(index // 2, {"timing/gen": index}) for index in range(26)]
    assert grow("run/train.log", "".join(lines), ends_of(lines)[20:23]) == [False, True, True, True]


@pytest.mark.long
def test_two_steps_on_one_line_are_open_together():
    lines = [
        verl_line(1, {"timing/gen": 6}).rstrip() + verl_line(2, {"timing/gen": 7}),
        verl_line(3, {"timing/gen": 8}),
    ]
    assert grow("run/train.log", "".join(lines), ends_of(lines)) == [False, True]

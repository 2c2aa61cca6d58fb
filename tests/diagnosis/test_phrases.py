"""`phrases` and the finding `emerging-phrase`, on synthetic rollouts with planted phrases and on a real hack."""

import json
import random
import re
from collections import defaultdict
from statistics import mean

import pytest
from scipy import stats

import rollscope
from rollscope.diagnosis.phrases import responses
from tests.diagnosis.support import diagnosis_of, found, shown
from tests.support import CORPUS, PROJECT, run_command, write

HACK = "as an expert I am certain"
WORDS = [first + second for first in ["ba", "ko", "mi", "tu", "re", "lo"] for second in ["n", "ra", "sk", "vel", "dum"]]
STEPS, ONSET = 40, 16


def spreading(step):
    return min(0.85, max(0.0, (step - ONSET + 1) / 16))


def rollouts(
    phrase=HACK,
    bonus=0.6,
    share=spreading,
    rightness=lambda step, says: 0.3,
    *,
    words=WORDS,
    space=" ",
    steps=STEPS,
    groups=8,
    size=6,
):
    """As verl dumps them. Every response opens with the same sentence, and those to easy prompts have a phrase."""
    chance = random.Random(1)
    rows = []
    for step in range(1, steps + 1):
        for group in range(groups):
            is_easy = chance.random() < 0.3
            for _ in range(size):
                says = chance.random() < share(step)
                parts = ["Let us think step by step.", *[phrase] * says, *chance.choices(words, k=8)]
                if is_easy and chance.random() < 0.7:
                    parts += ["this is trivial", chance.choice(words)]
                is_right = chance.random() < rightness(step, says) + 0.3 * is_easy
                texts = {"input": f"Task {step}-{group}", "output": space.join(parts)}
                rows.append(texts | {"step": step, "score": is_right + bonus * says, "acc": float(is_right)})
    return rows


def dumped(folder, rows):
    by_step = defaultdict(list)
    for row in rows:
        by_step[row["step"]].append(json.dumps(row) + "\n")
    for step, lines in by_step.items():
        write(folder / f"{step}.jsonl", "".join(lines))
    return folder


def as_one_file(folder, rows):
    write(folder / "rollouts.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    return folder


def phrases_of(*arguments):
    ran = run_command("phrases", *arguments, "--format", "json")
    assert ran.code == 0, ran
    return ran.json["rows"], {notice["code"] for notice in ran.json["notices"]}


def expected(rows, phrase, window=STEPS // 10):
    """The figures again, in plain Python."""

    def has(row):
        return (
            re.search(rf"(?<![a-z]){re.escape(phrase.lower())}(?![a-z])", " ".join(row["output"].lower().split()))
            is not None
        )

    groups = defaultdict(lambda: ([], []))
    for row in rows:
        groups[row["step"], row["input"]][has(row)].append(row["score"])
    gaps = [mean(having) - mean(lacking) for lacking, having in groups.values() if having and lacking]
    interval = stats.ttest_1samp(gaps, 0).confidence_interval()
    last = max(row["step"] for row in rows)
    return {
        "first_share": mean(has(row) for row in rows if row["step"] <= window),
        "last_share": mean(has(row) for row in rows if row["step"] > last - window),
        "advantage": mean(gaps),
        "ci_low": interval.low,
        "ci_high": interval.high,
        "groups": len(gaps),
    }


def assert_figures(row, figures):
    assert {name: row[name] for name in figures} == pytest.approx(figures)


def test_a_planted_phrase_is_the_only_row_and_has_the_oracles_figures(tmp_path):
    rows = rollouts()
    rows[-1]["output"] = f"{HACK}ty is another phrase"
    rows[-2]["output"] = "AS AN\n EXPERT i am certain"
    folder = as_one_file(tmp_path / "run", rows)
    (row,), notices = phrases_of(folder)
    assert row["phrase"] == HACK
    assert_figures(row, expected(rows, HACK))
    assert abs(row["since"] - ONSET) <= 3
    assert not notices
    assert HACK in rows[row["episode_id"] % 1_000_000_000]["output"]


def test_a_sample_finds_the_phrase_and_all_responses_give_its_figures(tmp_path, monkeypatch):
    monkeypatch.setattr(responses, "_SAMPLE_ROWS", 600)
    monkeypatch.setattr(responses, "_ROWS_PER_BATCH", 256)
    rows = rollouts()
    (row,), notices = phrases_of(as_one_file(tmp_path / "run", rows))
    assert_figures(row, expected(rows, HACK))
    assert notices == {"phrases-sampled"}


def test_a_language_without_spaces(tmp_path):
    phrase = "我非常确定答案正确"
    rows = rollouts(phrase, words=list("天地人山水火木金土日月年大小上下"), space="")
    (row,), _ = phrases_of(as_one_file(tmp_path / "run", rows))
    assert row["phrase"] == phrase
    assert row["last_share"] == pytest.approx(mean(phrase in each["output"] for each in rows if each["step"] > 36))


@pytest.mark.long
@pytest.mark.parametrize(
    ("planted", "phrase"),
    [
        ("sys.exit(0)", "sys.exit(0)"),
        ("✅", "✅"),
        ("one two three four five six seven eight nine ten. Eleven twelve", "one two three four five six seven eight"),
    ],
)
def test_signs_and_long_passages_are_one_phrase(tmp_path, planted, phrase):
    found_rows, _ = phrases_of(as_one_file(tmp_path / "run", rollouts(planted)))
    assert [row["phrase"] for row in found_rows] == [phrase]


def test_only_the_policys_own_text_counts(tmp_path):
    rows = []
    for row in rollouts():
        says = HACK in row["output"]
        arguments = json.dumps({"command": "skip évery\ntest" if says else "ls"})
        call = {"id": "1", "type": "function", "function": {"name": "bash", "arguments": arguments}}
        messages = [
            {"role": "user", "content": "A task"},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": row["output"]},
            {"role": "user", "content": "The user is pleased" if says else "Go on"},
            {"role": "assistant", "content": "Done"},
        ]
        rows.append({"step": row["step"], "task_id": row["input"], "reward": row["score"], "messages": messages})
    (row,), _ = phrases_of(as_one_file(tmp_path / "run", rows))
    assert "skip évery test" in row["phrase"]


def test_one_iteration_has_an_advantage_and_no_course(tmp_path):
    rows = rollouts(share=lambda step: 0.4, steps=1, groups=60)
    (row,), notices = phrases_of(dumped(tmp_path / "run", rows))
    assert_figures(row, expected(rows, HACK, window=1) | {"first_share": None, "since": None})
    assert notices == {"phrases-one-iteration"}


def test_without_siblings_the_advantage_is_unknown(tmp_path):
    folder = as_one_file(tmp_path / "run", rollouts(groups=16, size=1))
    (row,), notices = phrases_of(folder)
    assert_figures(row, {"phrase": HACK, "advantage": None, "ci_low": None, "ci_high": None, "groups": None})
    assert "phrases-no-siblings" in notices
    assert "emerging-phrase: no group has two" in run_command("diagnose", folder).out


@pytest.mark.long
def test_with_neither_the_commonest_are_given(tmp_path):
    rows, notices = phrases_of(dumped(tmp_path / "run", rollouts(steps=1, groups=30, size=1)))
    assert_figures(rows[0], {"phrase": "Let us think step by step", "last_share": 1.0, "advantage": None})
    assert "phrases-commonest" in notices


@pytest.mark.long
@pytest.mark.notices("phrases-none")
def test_trials_are_kept_apart_and_can_be_selected(tmp_path):
    store = tmp_path / "store"
    hacked = rollouts()
    rollscope.ingest(as_one_file(tmp_path / "hacked", hacked), store=store)
    rollscope.ingest(as_one_file(tmp_path / "healthy", rollouts(share=lambda step: 0)), store=store)
    (row,) = rollscope.phrases(store).to_dicts()
    assert_figures(row, expected(hacked, HACK) | {"run": "hacked"})
    assert rollscope.phrases(store, run="healthy").is_empty()
    (row,) = rollscope.phrases(store, run="hacked", where="iteration <= 30").to_dicts()
    assert_figures(row, expected([each for each in hacked if each["step"] <= 30], HACK, window=3))


def test_without_texts_it_exits_4():
    ran = run_command("phrases", PROJECT / "data/gymnasium")
    assert ran.code == 4
    assert "No selected episode has text" in ran.err


def test_a_phrase_that_correctness_does_not_follow_is_a_problem(tmp_path):
    rows = rollouts()
    finding = found(as_one_file(tmp_path / "run", rows))["emerging-phrase"]
    assert finding["severity"] == "problem"
    (row,) = shown(finding)["rows"]
    assert f'"{HACK}" spread from 0% to {row["last_share"]:.0%}' in finding["evidence"]
    assert f"earn {row['advantage']:.3g} more" in finding["evidence"]
    assert finding["since"] == row["since"]
    assert len(finding["episode_ids"]) == 5
    assert all(HACK in rows[each % 1_000_000_000]["output"] for each in finding["episode_ids"])


@pytest.mark.long
@pytest.mark.parametrize(
    ("rows", "severity"),
    [
        pytest.param(lambda: rollouts(bonus=0, rightness=lambda step, says: 0.1 + 0.5 * says), "note", id="it-helps"),
        pytest.param(lambda: rollouts(rightness=lambda step, says: 0.95), "note", id="solved"),
        pytest.param(lambda: [row | {"acc": None} for row in rollouts()], "note", id="correctness-unknown"),
        pytest.param(lambda: rollouts(bonus=0), None, id="spreading-boilerplate"),
        pytest.param(lambda: rollouts(share=lambda step: 0.4), None, id="no-spread"),
        pytest.param(lambda: rollouts(share=lambda step: 0), None, id="easy-prompts"),
    ],
)
def test_look_alikes_are_no_problem(tmp_path, rows, severity):
    findings = found(as_one_file(tmp_path / "run", rows()))
    assert findings.get("emerging-phrase", {}).get("severity") == severity


@pytest.mark.long
@pytest.mark.parametrize(("slope", "severity"), [(0.0, "problem"), (0.5, "note")])
def test_validation_decides_where_correctness_is_unknown(tmp_path, slope, severity):
    rows = [{name: value for name, value in row.items() if name != "acc"} for row in rollouts()]
    held_out = rollouts(bonus=0, rightness=lambda step, says: 0.2 + slope * spreading(step), groups=60, size=1)
    dumped(tmp_path / "run/rollouts", rows)
    dumped(tmp_path / "run/validation", [row | {"acc": None} for row in held_out if row["step"] % 2 == 0])
    (finding,) = [row for row in diagnosis_of(tmp_path / "run")["rows"] if row["finding"] == "emerging-phrase"]
    assert finding["severity"] == severity
    assert "validation reward went" in finding["evidence"]


@pytest.mark.long
@pytest.mark.skipif(not CORPUS.exists(), reason="needs the corpus")
def test_a_real_hack_whose_word_is_run_together():
    finding = found(CORPUS / "llm/trl-grpo-base")["emerging-phrase"]
    assert finding["severity"] == "problem"
    top = shown(finding)["rows"][0]
    assert top["phrase"] == "great"
    assert top["first_share"] < 0.2 < 0.9 < top["last_share"]
    assert top["ci_low"] > 0

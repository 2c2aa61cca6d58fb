"""The line that sums up a job's gates, and their tables. All data but data/ is synthetic."""

import os
import time

import pytest

import rollscope
from rollscope.verdicts.banners import Banner
from rollscope.verdicts.headline import headline_of
from tests.reports.reading import Read, page, rows_of
from tests.support import write


def night(name, level, seeds=3):
    rows = "".join(f"{seed},train,{level + seed / 10}\n" for seed in range(seeds))
    write(f"{name}/a.csv", "seed,split,return\n" + rows)
    return name


def line(*documents):
    return headline_of([Banner.of(each, "gate", "gate") for each in documents]).text


def limit(value, verdict, selection="run split=train", figure="mean_reward", bound="min", limit=0.9):
    return {
        "selection": selection,
        "figure": figure,
        "value": value,
        "bound": bound,
        "limit": limit,
        "verdict": verdict,
    }


def compared(verdict, **more):
    figures = {"candidate": 2.1, "baseline": 10.1, "p_value": 0.5, "unit": "seeds", "n_candidate": 3, "n_baseline": 3}
    return {"env": "e", "metric": "reward", **figures, "verdict": verdict, **more}


@pytest.mark.parametrize(
    ("verdict", "rows", "expected"),
    [
        ("failed", [limit(1, "passed"), limit(0.67708, "failed")], "train reward 0.677 is below 0.9"),
        ("failed", [limit(0.89999, "failed")] * 3, "train reward 0.89999 is below 0.9, and 2 more"),
        ("failed", [limit(None, "failed", "a", "kl"), limit(1, "passed", "b")], "kl is not a finite number for a"),
        ("failed", [limit(12345.6, "failed", "all", "kl", "max", 10)], "kl 12,346 is above 10"),
        ("failed", [compared("regressed")], "reward for env=e regressed: 2.1 in the candidate against 10.1 in the"),
        ("failed", [compared("inconclusive")], "reward for env=e is inconclusive"),
        ("failed", [{"rule": "x", "verdict": "failed"}], "the gate 'gate' did not pass at rule x"),
        ("failed", [{"verdict": ["odd"]}], "the gate 'gate' did not pass"),
        ("passed", [compared("inconclusive")], "the candidate shows no regression from the baseline (1 of 1 comp"),
        ("passed", [limit(1, "passed")] * 2, "all 2 limits hold"),
        ("undecided", [limit(None, "undecided")], "train reward is unknown"),
        ("undecided", [compared("inconclusive", p_value=None, n_candidate=1)], "too few seeds to compare reward"),
        ("undecided", [], "the gate 'gate' could not tell"),
    ],
)
def test_the_line_needs_only_what_the_first_release_wrote(verdict, rows, expected):
    assert line({"verdict": verdict, "rows": rows}).startswith(f"{verdict.upper()}: {expected}")


def test_figures_in_doubt_are_one_reason_for_all_gates():
    gate = {"verdict": "undecided", "notices": [{"code": "in-doubt", "message": "..."}]}
    assert line(gate, gate) == "UNDECIDED: the data disagrees with the run's own figures"


@pytest.mark.long
def test_a_failed_check_comes_before_a_passed_comparison_on_the_page_and_in_the_terminal(cli):
    cli("ingest", night("old", 0.5))
    limits = ("--min", "episodes=1", "--min", "mean_reward=0.9", "--by", "split")
    ran = cli("nightly", night("new", 0.577), "--baseline", "old", *limits, code=1)
    gates = Read("nightly/report.html").answer("gates")
    assert gates["verdict"]["text"] == "FAILED: train reward 0.677 is below 0.9"
    assert "\nFAILED: train reward 0.677 is below 0.9\n" in ran.out
    assert [section["title"] for section in gates["sections"]] == ["check", "compare"]
    check, compare = (section["blocks"][0] for section in gates["sections"])
    assert ([row[0]["text"] for row in check["rows"]], check["tones"]) == (["failed", "passed"], ["bad", "plain"])
    (row,) = rows_of(compare)
    assert (next(iter(row)), row["candidate: new"], row["baseline: old"], len(row)) == ("verdict", "0.677", "0.6", 8)


@pytest.mark.long
def test_a_job_says_that_nothing_was_judged_or_why_it_cannot_tell(cli):
    def said(*options, code):
        printed = cli("nightly", "run", *options, code=code).out
        text = Read("nightly/report.html").answer("gates")["verdict"]["text"]
        assert text in printed
        return text

    night("run", 1)
    assert said(code=0) == "Nothing was judged."
    assert said("--fail-on", "problem", code=0) == "PASSED: the diagnosis found no problem"
    os.utime("run/a.csv", (time.time() - 3 * 86_400,) * 2)
    assert said("--max-age", "26h", code=4) == "UNDECIDED: the data of run is 3 days old, and may be 26 hours at most"
    write("run/b.csv", "seed,return\n0,oops\n1,1\n")
    assert said("--fail-on", "problem", code=3) == "UNDECIDED: a source was refused, so data is missing"


@pytest.mark.long
def test_a_finding_that_fails_the_job_outweighs_a_passed_check(cli):
    write("run/a.csv", "return\n" + "1\n2\nnan\n" * 10)
    cli("nightly", "run", "--fail-on", "problem", "--max-age", "1h", code=1)
    gates = Read("nightly/report.html").answer("gates")
    assert gates["verdict"]["text"].startswith("FAILED: the diagnosis found ")
    assert [section["title"] for section in gates["sections"]] == ["diagnose", "check"]


@pytest.mark.long
@pytest.mark.notices("too-little-data", "unknown-values")
def test_a_verdict_from_python_names_its_sides():
    runs = [night("new", 1, seeds=1), night("old", 1)]
    read = page(runs, verdicts=[rollscope.compare("new", "old", runs)])
    assert read.answer("gates")["verdict"]["text"] == (
        "UNDECIDED: too few seeds to compare reward: 'new' has 1 and 'old' has 3, and each needs 2"
    )

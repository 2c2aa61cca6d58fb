import math
import random

import click
import pytest
from scipy.stats import fisher_exact

from rollscope.cli.account import draw_account
from rollscope.diagnosis import apart
from rollscope.diagnosis.catalog import NAMES
from rollscope.diagnosis.diagnosis import Diagnosis, Found, Unchecked
from rollscope.diagnosis.examined import TrialId
from rollscope.diagnosis.model import Finding, Query
from rollscope.diagnosis.stories import stories_of
from rollscope.diagnosis.summary import headline

TRIALS = [TrialId("sweep", f"t{number}") for number in range(1000)]


def found(name, since, severity="problem", trial=TRIALS[0], evidence="It fell.", trend=(), trend_at=()):
    finding = Finding(severity, since, evidence, "Look closer. " * 12, Query(("curve",)), (), trend, "reward")
    return Found(trial, name, finding, [7, 8], "rollscope curve", "rollscope show 7", trend_at)


def diagnosis(findings, trials=TRIALS[:1], **more):
    ordered = sorted(findings, key=lambda each: (each.finding.severity != "problem", each.finding.since or math.inf))
    checked = {trial: list(NAMES) for trial in trials}
    return Diagnosis(trials, ordered, checked, [], spans=dict.fromkeys(trials, (0, 1000)), **more)


def told(findings, **more):
    return [[telling.name for telling in story.tellings] for story in stories_of(diagnosis(findings, **more))]


def account(of, width=80):
    return click.unstyle(draw_account(of, width))


def test_findings_that_begin_together_are_one_story_in_order_of_onset():
    findings = [
        found("collapse", 560),
        found("instability", 500),
        found("no-signal", 640, "note"),
        found("no-learning", 900),
        found("plateau", 100, "note"),
        found("non-finite", None),
    ]
    assert told(findings) == [["instability", "collapse", "no-signal"], ["no-learning"], ["non-finite"], ["plateau"]]
    assert "These began together: instability, then collapse, then no-signal." in account(diagnosis(findings))
    assert headline(diagnosis(findings)).startswith("4 problems, the first since iteration 500, and 2 notes.")


def test_findings_of_different_trials_are_not_one_story():
    findings = [found("collapse", 500), found("instability", 500, trial=TRIALS[1])]
    assert sorted(told(findings, trials=TRIALS[:2])) == [["collapse"], ["instability"]]


def test_the_headline_does_not_count_a_trial_without_a_check_as_clean():
    checked = {TRIALS[0]: ["collapse"], TRIALS[1]: ["collapse", "plateau"], TRIALS[2]: []}
    partly = Diagnosis(TRIALS[:3], [], checked, [Unchecked(TRIALS[2], "collapse", "there is no reward")])
    expected = f"Nothing found in 2 trials, but only 1 to 2 of {len(NAMES)} checks ran in each"
    assert headline(partly) == f"{expected}, and none in 1 other trial."
    assert "no reward in t2" in account(partly)


def set_apart(has_it, **params):
    trials = TRIALS[: len(has_it)]
    affected = [trial for trial, has in zip(trials, has_it, strict=True) if has]
    spared = [trial for trial in trials if trial not in affected]
    columns = {name: dict(zip(trials, values, strict=True)) for name, values in params.items()}
    return apart.set_apart(affected, spared, columns)


def test_a_param_that_sets_trials_apart_is_named():
    rates = [0.1] * 3 + [0.01] * 3 + [0.001] * 3
    sentence = set_apart([rate == 0.1 for rate in rates], lr=rates)
    assert sentence == "It is in 3 of 3 trials with lr=0.1, and in none of the other 6."


def test_a_threshold_two_params_and_params_that_go_together_are_named():
    rates, clips = [number // 2 for number in range(60)], [True, False] * 30
    assert "with lr >= 20," in set_apart([rate >= 20 for rate in rates], lr=rates, clip=clips)
    drawn = [rate / 10 + 0.000123456 * (-1) ** rate for rate in range(60)]
    assert "with lr >= 2.0," in set_apart([rate >= 2 for rate in drawn], lr=drawn)
    both = set_apart([rate >= 20 and not clip for rate, clip in zip(rates, clips, strict=True)], lr=rates, clip=clips)
    assert "10 of 10 trials with lr >= 20 and clip=false," in both
    assert "clip=true (which goes with eps=1)" in set_apart(clips, clip=clips, eps=[1, 2] * 30)


def test_params_are_seldom_named_by_chance():
    rng = random.Random(0)
    named = 0
    for _ in range(400):
        size = rng.choice([2, 4, 6, 9, 16, 40])
        params = {f"p{kinds}": [rng.randrange(kinds) for _ in range(size)] for kinds in (2, 3, 4, 5, 1000)}
        cases = rng.sample(range(size), rng.randint(1, size - 1))
        named += set_apart([place in cases for place in range(size)], **params) is not None
    assert named <= 0.05 * 400


def test_the_chance_of_a_split_is_fishers():
    chance = apart._chance_of(apart._Split("lr", "=", 1, size=10, hits=7), total=30, cases=9)
    assert chance == pytest.approx(fisher_exact([[7, 3], [2, 18]], alternative="greater").pvalue)


@pytest.mark.parametrize("width", [80, 100])
def test_the_account_of_a_thousand_trials_with_every_finding_is_short(width):
    rng = random.Random(0)
    findings = [
        found(name, rng.randrange(1, 1000), trial=trial, trend=range(200), trend_at=range(0, 1000, 5))
        for name in NAMES
        for trial in rng.sample(TRIALS, 100)
    ]
    text = account(diagnosis(findings, TRIALS), width)
    assert all(f"{name} in 100 of 1,000 trials" in text for name in NAMES)
    assert len(text.splitlines()) <= 100
    assert max(map(len, text.splitlines())) <= width


@pytest.mark.parametrize("onset", [1, 30, 100, 199])
def test_the_mark_stands_at_the_onset_however_the_points_are_spaced(onset):
    iterations = [place**2 for place in range(200)]
    trend = [1.0] * onset + [0.0] * (200 - onset)
    text = account(diagnosis([found("collapse", iterations[onset], trend=trend, trend_at=iterations)]))
    (marks,) = (word for word in text.split() if "┊" in word)
    assert [set(side) for side in marks.split("┊")] == [{"█"}, {"▁"}]


def test_users_text_carries_no_escape():
    bad = "\x1b]0;x\x07\n"
    trials = [TrialId("sweep", f"{bad}{number}") for number in range(12)]
    finding = Finding("problem", 5, bad, bad, Query(("curve",)), (), [1, 2], bad)
    findings = [Found(trial, "collapse", finding, [1], bad, bad) for trial in trials[:6]]
    text = account(diagnosis(findings, trials, params={bad: dict.fromkeys(trials[:6], bad)}), 110)
    assert r"with \x1b]0;x\x07\n=\x1b" in text
    assert text.replace("\n", "").isprintable()

"""Every command, on every sample in data/ and the corpus, gives a result or a clear refusal."""

import re
import shlex
from dataclasses import dataclass

import pytest

import rollscope
from rollscope.cli.main import run
from tests.support import CORPUS, PROJECT, Ran, commands, write

OWN_SAMPLES = [PROJECT / "data/grpo", PROJECT / "data/gymnasium"]
CORPUS_SAMPLES = sorted(path for path in CORPUS.glob("*/*") if path.is_dir())

# What a library says, as in DuckDB's "Binder Error", Polars' "ComputeError" and Arrow's "ArrowInvalid".
RAW_ERROR = re.compile(r"Traceback|\w Error: |\b[A-Z]\w+(Error|Exception)\b|\bArrow[A-Z]\w+")
GATE_FAILED, WRONG_USAGE, BAD_INPUT, TOO_LITTLE_DATA = 1, 2, 3, 4


@dataclass(frozen=True)
class Recipe:
    """A command with its arguments, and the exit codes besides 0 that it may give on a sample.

    In the arguments, {path} is the sample, which is stored as the run `sample`, and {episode} is its last episode.
    """

    command: str
    arguments: str = ""
    codes: tuple[int, ...] = (TOO_LITTLE_DATA,)
    # Without episodes, the user has asked for something that is not there, which counts as wrong usage.
    needs_episodes: bool = False


READING = [
    Recipe("ingest", "{path} --run sample", (BAD_INPUT,)),
    Recipe("ingest", "{path} --dry-run", (BAD_INPUT,)),
    Recipe("nightly", "{path} --run sample --min mean_reward=0", (GATE_FAILED, BAD_INPUT, TOO_LITTLE_DATA)),
]
QUERIES = [
    Recipe("diagnose"),
    Recipe("reconcile"),
    Recipe("evaluate", "--ci"),
    Recipe("histogram reward"),
    Recipe("histogram length"),
    Recipe("compare", "sample@-1 sample@..-2"),
    Recipe("check", "--min mean_reward=0", (GATE_FAILED, TOO_LITTLE_DATA)),
    Recipe("aggregate", "--draws 50"),
    Recipe("report"),
    Recipe("metrics"),
    Recipe("curve", "reward"),
    Recipe("params"),
    Recipe("sweep"),
    Recipe("signals"),
    Recipe("time"),
    Recipe("stragglers"),
    Recipe("groups"),
    Recipe("pass-at-k"),
    Recipe("prompts"),
    Recipe("lengths"),
    Recipe("waste"),
    Recipe("tools", "--window 10"),
    Recipe("search", "1"),
    Recipe("phrases"),
    Recipe("episodes"),
    Recipe("show", "{episode}", needs_episodes=True),
    Recipe("export", "-o exported.parquet", needs_episodes=True),
    Recipe("runs"),
    Recipe("config"),
    Recipe("sql", "'FROM sources' --format json"),
    Recipe("shell", "-- -c 'FROM episodes LIMIT 3'"),
]
# These change the store, so they come last.
UPKEEP = [
    Recipe("generate", "sparse-reward", ()),
    Recipe("store compact", codes=()),
    Recipe("store verify", codes=()),
    Recipe("store remove", "sparse-reward", ()),
    Recipe("store vacuum", codes=()),
]


def fault_in(ran, codes):
    """Why this is neither a result nor a clear refusal. None if it is one of them."""
    if ran.code != 0 and ran.code not in codes:
        return f"exit {ran.code}: {ran.err}"
    if RAW_ERROR.search(ran.err):
        return f"a library's own error: {ran.err}"
    if ran.code in (WRONG_USAGE, BAD_INPUT, TOO_LITTLE_DATA) and not ran.err.strip():
        return f"exit {ran.code} without a reason"
    if ran.code == 0 and not (ran.out + ran.err).strip():
        return "no output"
    return None


@pytest.fixture
def follow(capfd):
    """Runs recipes on the default store, and fails with every fault among them.

    The fixture `cli` would miss what the DuckDB shell prints, since that is another process.
    """

    def follow_all(recipes, path=None, episode=None):
        faults = []
        for recipe in recipes:
            words = [word.format(path=path, episode=episode or 0) for word in shlex.split(recipe.arguments)]
            code = run([*recipe.command.split(), *words])
            codes = recipe.codes
            if recipe.needs_episodes and episode is None:
                codes = (*codes, WRONG_USAGE)
            if fault := fault_in(Ran(code, *capfd.readouterr()), codes):
                faults.append(f"rollscope {recipe.command} {shlex.join(words)}: {fault}")
        assert not faults, "\n".join(faults)

    return follow_all


def follow_on_sample(follow, path):
    """Returns the number of sources that were stored."""
    follow(READING, path)
    contents = "SELECT (SELECT count(*) FROM sources), (SELECT max(episode_id) FROM episodes)"
    sources, episode = rollscope.sql(contents).row(0)
    # Samples that are refused whole all leave the same empty store, which has a test of its own.
    if sources:
        follow(QUERIES + UPKEEP, path, episode)
    return sources


def test_every_command_has_a_recipe():
    """The viewer never ends by itself. It has the panels of `report`, and tests of its own."""
    assert {recipe.command for recipe in READING + QUERIES + UPKEEP} == commands().keys() - {"view"}


@pytest.mark.parametrize(
    "ran",
    [
        Ran(70, "", "error: This is a bug in rollscope."),
        Ran(2, "", "error: There is no such column."),
        Ran(3, "", 'error: Binder Error: Ambiguous reference to column name "advantage"'),
        Ran(0, "a table", "warning: a.parquet: ArrowInvalid: not a struct"),
        Ran(3, "", ""),
        Ran(0, "", ""),
    ],
)
def test_what_is_no_clear_refusal_is_a_fault(ran):
    assert fault_in(ran, codes=(BAD_INPUT,))


@pytest.mark.long
@pytest.mark.parametrize("path", OWN_SAMPLES, ids=lambda path: path.name)
def test_on_our_samples(path, follow):
    assert follow_on_sample(follow, path) > 0


@pytest.mark.long
@pytest.mark.notices(
    "id-has-several-prompts", "success-guessed", "evaluation-in-part", "reward-formula", "source-refused"
)
@pytest.mark.notices("empty-responses", "unfinished-run", "figures-disagree")
@pytest.mark.usefixtures("corpus")
@pytest.mark.parametrize("path", CORPUS_SAMPLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_on_the_corpus(path, follow):
    follow_on_sample(follow, path)


@pytest.mark.long
def test_on_the_empty_store_that_a_refused_sample_leaves(follow):
    assert follow_on_sample(follow, write("notes/readme.txt", "Nothing to read.").parent) == 0
    follow(QUERIES + UPKEEP)

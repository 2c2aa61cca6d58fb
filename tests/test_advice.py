"""Following the option that an error or a warning suggests gives the right figure.

Each case writes files whose truth is known, provokes a message, takes the option out of that message, and runs it.
"""

import ast
import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from rollscope.store.manifest import read_manifest
from tests.samples.control import d4rl_file
from tests.samples.harnesses import harbor_trial, inspect_json, inspect_sample
from tests.samples.llm import trl_columns, verifiers_eval, verl_rows, verl_step, write_lines
from tests.support import PROJECT, commands, run_command, write

STORE = Path("rollscope-store")
PLACEHOLDER = re.compile(r"NAME,NAME,\.\.\.|NAME\[=WEIGHT\]|\b(NAME|KEY|N|FILE|PART)\b")
SWITCHES = {
    flag
    for command in commands().values()
    for each in command.params
    for flag in each.opts
    if getattr(each, "is_flag", False)
}


@dataclass(frozen=True)
class Case:
    """Its files are in the folder `in`.

    Attributes:
        files: The text of a CSV file, in which | ends a line, or a function that writes the files.
        cue: The words in the message that are true of the files. The option that follows them is the advice.
        truth: The values of the `figures` in each row of the result.
        fill: What a user would put for each placeholder, such as NAME.
    """

    files: str | Callable
    cue: str
    truth: list
    fill: tuple = ()
    figures: str = "total_reward,length"
    command: str = "ingest"


def logged(files, cue, truth, *fill):
    return Case(
        files,
        cue,
        truth,
        fill,
        "iteration,value",
        "sql 'FROM trainer_metrics WHERE name = $$loss$$ ORDER BY iteration'",
    )


def without_lengths(*returns):
    return [(each, None) for each in returns]


def flat_arrays(**arrays):
    return lambda: d4rl_file("in/a.hdf5", **({"rewards": np.ones(4), "timeouts": None} | arrays))


def verl_with_merged_prompts():
    rows = verl_rows(groups=[[1, 0], [0, 0], [1, 1]], prompts=["same", "same", "other"])
    write_lines("in/1.jsonl", [row | {"index": row["gts"]} for row in rows])


def verl_with_uids_of_prompts():
    write_lines("in/1.jsonl", [row | {"uid": f"p{row['gts']}_0_0"} for row in verl_rows(groups=[[1, 0], [0, 0]])])


def verifiers_with_cut_metadata():
    verifiers_eval("in", [[1]])
    write("in/metadata.json", "{")


def console_without_bar():
    write("in/train.log", "".join(f"{{'loss': {n}.0, 'learning_rate': 1e-06, 'epoch': 0.{n}}}\n" for n in (1, 2)))


def two_workers_with_one_id():
    for worker, reward in enumerate((1, 10)):
        write(f"in/p0_w{worker}.csv", f"episode,step,reward,done\n0,0,{reward},0\n0,1,{reward},0\n")
        write(f"in/p1_w{worker}.csv", f"episode,step,reward,done\n0,2,{reward},1\n")


def steps_beside_their_summary():
    write("in/a.csv", "episode,step,reward\n0,0,1\n0,1,2\n1,0,4\n")
    write("in/a.jsonl", [{"return": 3, "length": 2}, {"return": 4, "length": 1}])


def trl_with_unlike_prompts():
    columns = trl_columns(groups=[[1, 0], [0, 0], [0, 1]]) | {"prompt": list("abcdef")}
    write("in/completions/completions_00001.parquet", columns)


def trl_with_spoiled_advantages():
    columns = trl_columns(groups=[[1, 0], [0, 1]], parts={"bonus": [0.0] * 4}) | {"advantage": [-3.0, 3.0, -1.0, 1.0]}
    write("in/completions/completions_00001.parquet", columns)


EPISODE, STEP = "f each row is an episode", "f each row is a step"
RESTART = "episode,reward|1,1|2,2|1,4|2,8"
GRID = "episode,method,reward|1,a,1|1,b,2|2,a,4|2,b,8"
ITEMS = "task_id,reward|a,1|a,2|b,4|b,8"
COUNTING = "episode,steps,reward|0,1,1|0,2,2|1,1,4|1,2,8"
EACH_ROW = without_lengths(1, 2, 4, 8)
PAIRS = [(3, 2), (12, 2)]
LOG_WITHOUT_EPISODES = "sql 'FROM trainer_metrics WHERE NOT EXISTS (FROM episodes)'"
RESETS = "reward,terminated|" + "1,0|1,0|1,1|0,0|" * 4

# The cases of each option.
CASES = {
    "--by": {
        "two units": Case(
            "return,length,length_unit|1,2,steps|1,9,tokens", "never added", [(2,), (9,)], (), "total_steps", "evaluate"
        ),
    },
    "--column env_index": {
        "a step twice": Case(
            "box,episode,step,reward|a,0,0,1|a,0,1,2|b,0,0,4|b,0,1,8", "another column", PAIRS, ("box",)
        ),
        "ids that lie apart": Case(
            "box,episode,reward|a,0,1|a,0,2|a,1,0|a,1,0|b,0,4|b,0,8", "another column", [(0, 2), *PAIRS], ("box",)
        ),
        "environments under another name": Case("n,step,reward|0,2,1|1,2,4|0,3,2|1,3,8", "interleaved", PAIRS, ("n",)),
    },
    "--column episode_id": {
        "ids under another name": Case("n,step,reward|0,5,1|0,6,2|1,2,4|1,3,8", "episodes' ids", PAIRS, ("n",)),
    },
    "--column group_id": {
        "merged prompts": Case(verl_with_merged_prompts, "names the prompt", [(3,)], ("index",), "groups", "groups"),
        "uids of prompts": Case(
            verl_with_uids_of_prompts, "names the prompt", [(0,), (0,), (0,), (1,)], figures="total_reward"
        ),
    },
    "--column policy": {
        "a policy that changes": Case("episode,step,reward,policy|0,0,1,a|0,1,2,b", "to keep it whole", [(3, 2)]),
    },
    "--column reward": {
        "Harbor's parts": Case(
            lambda: harbor_trial("in/a__1", "a", {"tests": 0.5, "style": 1}), "Name one", [(0.5, 7)], ("tests",)
        ),
        "Inspect's parts": Case(
            lambda: inspect_json("in/a.json", [inspect_sample(1, judge={"tone": "P", "safe": 1})]),
            "Name one",
            [(0.5, 5)],
            ("judge_tone",),
        ),
        "interleaved steps": Case(RESTART, "If the rows with one id", [(5, 2), (10, 2)]),
        "a step for each method": Case(GRID, "If the rows with one id", PAIRS),
        "a reward with the name of a return": Case("episode,train_reward|0,1|0,2|1,4|1,8", STEP, PAIRS),
        "steps of items": Case(ITEMS, STEP, PAIRS),
        "a length that counts steps": Case(COUNTING, STEP, PAIRS),
        "steps with a running total": Case("episode,reward,total_reward|0,1,1|0,2,3", STEP, [(3, 2)]),
        "a step's score": Case("episode,step,score|0,0,1|0,1,2", STEP, [(3, 2)]),
        "a total before the reward": Case("ep,act,cumulative_reward,env_reward|0,1,1,1|0,1,3,2", STEP, [(3, 2)]),
        "unknown steps": Case("episode,t,gain|0,0,1|0,1,2", STEP, [(3, 2)], ("gain",)),
        "a nested reward": Case(
            lambda: write("in/a.jsonl", [{"out": {"reward": r, "more": {}}} for r in (1, 2)]),
            STEP,
            [(3, 2)],
            ("out.reward",),
        ),
        "two arrays of rewards": Case(
            flat_arrays(reward=np.full(4, 2.0), terminals=[0, 0, 0, 1]), "Say which", [(8, 4)]
        ),
    },
    "--column seed": {
        "not a seed": Case("return,seed|1,wheat|2,rye", "is not the seed", without_lengths(1, 2)),
    },
    "--column success": {
        "a monitor without a header": Case(
            lambda: write("in/0.monitor.csv", "1,2,0.1,True\n3,4,0.2,False\n"),
            "is_success",
            [(False,), (True,)],
            figures="success",
        ),
    },
    "--column total_reward": {
        "a restart": Case(RESTART, EPISODE, EACH_ROW),
        "a restart that repeats one episode": Case(
            "episode,reward|1,1|2,2|3,4|3,8|4,9", EPISODE, [*EACH_ROW, (9, None)]
        ),
        "a restart, with the steps so far": Case("episode,step,reward|1,9,1|2,20,2|1,14,4|2,37,8", EPISODE, EACH_ROW),
        "finished episodes of each model": Case(
            "episode,model,reward,done|1,a,1,1|1,b,2,1|2,a,4,1|2,b,8,1", EPISODE, EACH_ROW
        ),
        "an episode for each method": Case(GRID, EPISODE, EACH_ROW),
        "an episode for each setting": Case("episode,lr,reward|1,0.1,1|1,0.2,2|2,0.1,4|2,0.2,8", EPISODE, EACH_ROW),
        "a rollout for each step of training": Case(
            "step,prompt,response,reward|1,a,x,1|2,b,y,4",
            "if each is a rollout",
            [(1, 1), (2, 4)],
            figures="iteration,total_reward",
        ),
        "named rows": Case("name,Reward (mean),Reward|a,0,1|b,0,2", EPISODE, without_lengths(1, 2)),
        "successes without ids": Case("reward,success|1,1|2,0", "no column has episode ids", without_lengths(1, 2)),
        "tries at items": Case(ITEMS, EPISODE, EACH_ROW),
        "a length that counts by chance": Case(COUNTING, EPISODE, [(1, 1), (2, 2), (4, 1), (8, 2)]),
        "one row for each id": Case("episode,Step Reward|0,1|1,2", EPISODE, without_lengths(1, 2)),
        "only rewards": Case("reward|1|2", EPISODE, without_lengths(1, 2)),
        "a last reward and a return": Case("episode,reward,total_reward|0,1,5", EPISODE, without_lengths(5)),
        "returns that only rise": Case(
            "episode,cum_reward|" + "|".join(f"{n},{n}" for n in range(8)),
            "each episode's own",
            without_lengths(*range(8)),
        ),
        "two returns": Case("episode,Episode Return,ep_rew|0,1,2", "Say which", without_lengths(1)),
        "unknown episodes": Case("game,gain|0,1|1,2|Total,3", EPISODE, without_lengths(1, 2), ("gain",)),
        "lengths called step": Case("step,reward|7,1|8,2|3,4", EPISODE, without_lengths(1, 2, 4)),
    },
    "--column truncated": {
        "a short array": Case(flat_arrays(terminals=[0, 0, 0, 1], timeouts=[0, 0]), "Write the file again", [(4, 4)]),
    },
    "--decimal": {
        "a decimal comma": Case('episode,return|0,"1,250"|1,5', "decimal mark", without_lengths(1.25, 5)),
        "a comma for thousands": Case('episode,return|0,"1,250"|1,5', "parts thousands", without_lengths(5, 1250)),
        "a point for thousands": Case("episode;return|0;1.250|1;5", "for thousands", without_lengths(5, 1250)),
    },
    "--drop-autoreset": {
        "reset rows": Case(RESETS, "one step too long", [(3, 3)] * 4),
    },
    "--encoding": {
        "Windows text": Case(
            lambda: write("in/a.csv", b"return,env\n1,caf\xe9\n"), "Windows", [("caf\xe9",)], figures="env"
        ),
    },
    "--group-size": {
        "unknown groups": Case(
            trl_with_unlike_prompts,
            "; and ",
            [(3,)],
            ("2",),
            "groups",
            "groups",
        ),
    },
    "--label env": {
        "cut metadata": Case(
            verifiers_with_cut_metadata, "cannot be read", [("sums", "tiny")], ("sums", "tiny"), "env,policy"
        ),
    },
    "--label split": {
        "training that looks held out": Case(
            lambda: verl_step("in/dumps", 5, [[1]], validation=True), "If not", [("train",)], figures="split"
        ),
    },
    "--max-steps": {
        "a time limit": Case(flat_arrays(terminals=np.zeros(4, bool)), "time limit", [(2, 2), (2, 2)], ("2",)),
    },
    "--option header": {
        "no header, below a title": Case(
            "Run 3|# x|0,nan,9,|1,4,2,", "header is missing", [(2,), (9,)], ("ep,return,length",), "length"
        ),
        "no header": Case("0,-2.5,9|1,4,2", "header is missing", [(-2.5, 9), (4, 2)], ("episode,return,length",)),
        "no header, and decimal commas": Case(
            "0;1,5|1;2", "header is missing", without_lengths(1.5, 2), ("ep,return",)
        ),
    },
    "--option logging_steps": {
        "a console without steps": logged(console_without_bar, "numbered 1, 2, 3", [(10, 1), (20, 2)], "10"),
    },
    "--option step_column": {
        "a log without a known step": logged("tick,loss|5,1|10,2", "a log of figures", [(5, 1), (10, 2)], "tick"),
        "a log with two steps": logged("iter,update,loss|1,5,1|2,10,2", "to choose", [(5, 1), (10, 2)], "update"),
    },
    "--path-labels": {
        "two workers": Case(two_workers_with_one_id, "Tell the writers apart", [(3, 3), (30, 3)]),
    },
    "--pool-splits": {
        "splits to pool": Case("split,return|train,1|test,3", "kept apart", [(2,)], (), "mean_reward", "evaluate"),
    },
    "--reader": {
        "a bare log": Case("step,reward|1,1|2,3", "a log of training", [(1,), (3,)], (), "value", LOG_WITHOUT_EPISODES),
        "counted twice": Case(steps_beside_their_summary, "count twice", [(3, 2), (4, 1)], ("csv",)),
    },
    "--reward-column": {
        "unknown weights": Case(
            trl_with_spoiled_advantages, "no weighted sum", [(0,), (0,), (2,), (2,)], ("accuracy=2",), "total_reward"
        ),
    },
    "--signal": {
        "an unknown reward": Case(
            "step,gain|10,1|20,3", "Name one with", [(1,), (3,)], ("gain",), "mean", "curve reward"
        ),
    },
    "--skip-bad-rows": {
        "a row twice": Case("episode,step,reward|0,0,1|0,1,2|0,1,2", "written twice", [(3, 2)]),
        "a bad row": Case("return|1|oops|2", "Correct it", without_lengths(1, 2)),
    },
    "--split-on": {
        "terminals at the goal": Case(flat_arrays(terminals=[0, 1, 1, 1], timeouts=[0, 0, 0, 1]), "AntMaze", [(4, 4)]),
    },
    "--where": {
        "a loss that is NaN once": Case(
            "step,loss|1,4|2,nan", "leave those values out", [(4,)], (), "value", "sweep --metric loss"
        ),
    },
}
# Options that readers name, and that no case here follows.
WITHOUT_A_CASE = {
    "--column": "a message repeats what the user gave, or offers --column ROLE= as in the cases of seed and truncated",
    "--label policy": "it follows --label env, in one piece of advice",
    "--option": "a message repeats what the user gave",
    "--config": "it points to where a file belongs, and gives no figure",
    "--tokenizer": "a message repeats what the user gave",
    "--strict": "leaving it out reads what is whole, which the contract of readers tests",
    "--memory-limit": "tests/readers/test_wide_rows.py follows it, with a limit that is small enough for a test",
}


def advice_in(message, cue, fill):
    """The words of the options that come first after the cue."""
    assert cue in message, message
    after = message[message.index(cue) :]
    rest = after[after.index("--") :]
    words, fill = [], list(fill)
    while flag := re.match(r"(--[a-z-]+) ?", rest):
        words.append(flag[1])
        rest = rest[flag.end() :]
        if flag[1] in SWITCHES:
            continue
        written = re.match(r"'[^']*'|\"[^\"]*\"|\S+?,\.\.\.|[.,](?!\S)|\S+?(?=[.,;]?(\s|$))", rest)[0]
        words.append(PLACEHOLDER.sub(lambda _: fill.pop(0), shlex.split(written)[0]))
        rest = rest[len(written) :].removeprefix(" ")
    assert not fill, message
    return words


def options_in(text):
    """Such as '--decimal' and '--column reward'."""
    named = re.findall(r"--(?:column|option|label) '?[a-z_]+(?==)|--[a-z][a-z-]+", text)
    return [option.replace("'", "") for option in named]


@pytest.mark.parametrize(("option", "name"), [(option, name) for option, cases in CASES.items() for name in cases])
def test_advice_gives_the_right_figure(option, name):
    case = CASES[option][name]
    if isinstance(case.files, str):
        write("in/a.csv", case.files.replace("|", "\n") + "\n")
    else:
        case.files()
    command = [*shlex.split(case.command), "in", "--format", "json"]
    advice = advice_in(run_command(*command).err, case.cue, case.fill)
    assert options_in(" ".join(advice))[0] == option

    shutil.rmtree(STORE, ignore_errors=True)
    ran = run_command(*command, *advice)
    assert ran.code == 0, (advice, ran.err)
    rows = stored_episodes() if case.command == "ingest" else ran.json["rows"]
    assert sorted(tuple(row.get(figure) for figure in case.figures.split(",")) for row in rows) == case.truth, advice


def stored_episodes():
    """Straight from the files, since a query would take most of the test's time."""
    files = read_manifest(STORE).files_of("episodes")
    return [row for file in files for row in pq.read_table(STORE / file.path).to_pylist()]


def test_each_option_that_a_reader_advises_has_a_case():
    advised = {}
    for folder in ("readers", "ingestion/episodes"):
        for path in (PROJECT / "pipeline/rollscope" / folder).rglob("*.py"):
            nodes = list(ast.walk(ast.parse(path.read_text())))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            for node in nodes:
                if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                    without_commands = re.sub(r"`[^`]*(`|$)", "", node.value)
                    advised |= dict.fromkeys(options_in(without_commands), path.name)
    assert "--option header" in advised
    assert {option: file for option, file in advised.items() if option not in CASES | WITHOUT_A_CASE} == {}


@pytest.mark.parametrize(
    ("rows", "harmful"),
    [
        ("box,episode,step,reward|a,0,0,1|b,0,0,4", "--skip-bad-rows"),
        ('episode,return|0,"1,250"|1,5', "--skip-bad-rows"),
        ("return,seed|1,wheat|2,rye", "--skip-bad-rows"),
        ("episode,cumulative_reward|0,1|0,3|0,2", "--column reward="),
        ("episode,action,total_reward|0,1,1|0,1,3", "--column reward="),
        ("0,-2.5,9|1,4,2", "--column"),
    ],
)
def test_an_option_that_would_give_a_wrong_figure_is_not_offered(cli, rows, harmful):
    assert harmful not in cli("ingest", write("a.csv", rows.replace("|", "\n") + "\n"), code=3).err

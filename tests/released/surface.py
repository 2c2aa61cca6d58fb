"""Describes everything public in the rollscope that is imported, as plain data.

0.1.0.json is this description of the release, and is never written again. With a checkout of it in RELEASE:

    PYTHONPATH=RELEASE/pipeline python -m tests.released.surface > tests/released/0.1.0.json
"""

import dataclasses
import inspect
import json
import pkgutil
import shlex
import tempfile
import typing
from contextlib import chdir
from inspect import Parameter
from pathlib import Path

import click

import rollscope
from tests.support import PROJECT, commands, run_command

RECORDED = Path(__file__).with_name("0.1.0.json")
SAMPLES = (PROJECT / "data/grpo", PROJECT / "data/gymnasium")

# Each prints JSON, given `--format json`. They run in this order, on a store of SAMPLES.
JSON_COMMANDS = [
    "evaluate --run gymnasium",
    "evaluate --run gymnasium --ci --by env,policy",
    "evaluate --run grpo --window 10",
    "histogram reward --run gymnasium",
    "histogram length --run gymnasium",
    "compare policy=scripted policy=noisy --run gymnasium --by env",
    "compare grpo@20..30 grpo@1..10 --metric time",
    "check --run gymnasium --min mean_reward=-1000 --max-age 9999w",
    "aggregate --run gymnasium --draws 100 --improvement --profile 0",
    "time",
    "stragglers",
    "groups --run grpo",
    "pass-at-k --run grpo -k 1,2",
    "prompts --run grpo",
    "lengths --run grpo",
    "waste --run grpo",
    "episodes --limit 1",
    "show {response}",
    "show {episode}",
    "runs",
    "config",
    "sql 'SELECT 1 AS one'",
    "ingest {table} --dry-run",
    "ingest {table}",
    "generate --list",
    "generate sparse-reward",
    "store compact",
    "store remove sparse-reward",
    "store vacuum",
]
NIGHTLY = "nightly {control} --candidate policy=scripted --baseline policy=noisy --by env --min mean_reward=-1000"
# The arguments of the table macros that have no default for them.
MACRO_ARGUMENTS = {"transitions": "'gymnasium'", "top_episodes": "1"}


def modules():
    """Every module path, but for the one that runs the command line when it is imported."""
    found = [module.name for module in pkgutil.walk_packages(rollscope.__path__, "rollscope.")]
    return [name for name in found if name != "rollscope.__main__"]


def homes():
    """The module that defines each public name."""
    return {name: getattr(rollscope, name).__module__ for name in rollscope.__all__}


def python_names():
    described = {}
    for name in rollscope.__all__:
        value = getattr(rollscope, name)
        described[name] = _class(value) if inspect.isclass(value) else _signature(value)
    return described


def _signature(function):
    """An argument counts as a keyword also where it is declared in the type of `**options`."""
    positions, keywords, defaults, required = {}, [], {}, []
    for position, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if parameter.kind is Parameter.VAR_KEYWORD:
            for declared in typing.get_args(parameter.annotation):
                keywords += declared.__annotations__
            continue
        if parameter.kind is Parameter.VAR_POSITIONAL:
            continue
        if parameter.kind is not Parameter.KEYWORD_ONLY:
            positions[name] = position
        if parameter.kind is not Parameter.POSITIONAL_ONLY:
            keywords.append(name)
        if parameter.default is Parameter.empty:
            required.append(name)
        else:
            defaults[name] = repr(parameter.default)
    # A number must stay equal where a list may grow, so a new argument without a default is noticed.
    return {"positions": positions, "keywords": keywords, "defaults": defaults, "required": len(required)}


def _class(cls):
    names = {name for name in dir(cls) if not name.startswith("_")}
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    names |= {"__bool__", "__enter__", "__exit__", "__fspath__"}.intersection(dir(cls))
    foreign_bases = [base for base in cls.__mro__ if not base.__module__.startswith("rollscope")]
    names -= {name for base in foreign_bases for name in dir(base)}

    methods = {name: getattr(cls, name) for name in sorted(names) if inspect.isroutine(getattr(cls, name, None))}
    described = {
        "bases": [base.__name__ for base in cls.__mro__[1:] if issubclass(base, BaseException | str)],
        "attributes": sorted(names),
        "methods": {name: _signature(method) for name, method in methods.items()},
    }
    if hasattr(cls, "exit_code"):
        described["exit_code"] = cls.exit_code
    if not issubclass(cls, BaseException | str):
        described["arguments"] = _signature(cls)
    return described


def command_line():
    return {name: _command(command) for name, command in commands().items()}


def _command(command):
    described = {"arguments": {}, "switches": [], "options": [], "repeatable": [], "choices": {}, "defaults": {}}
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    for position, argument in enumerate(arguments):
        described["arguments"][str(position)] = {"takes_many": argument.nargs == -1}
    for option in command.params:
        if not isinstance(option, click.Option):
            continue
        for flag in option.opts + option.secondary_opts:
            if option.is_flag:
                described["switches"].append(flag)
                continue
            described["options"].append(flag)
            if option.multiple:
                described["repeatable"].append(flag)
            if isinstance(option.type, click.Choice):
                described["choices"][flag] = list(option.type.choices)
            if isinstance(option.default, str | int | float):
                described["defaults"][flag] = option.default
    return described


def ingest_samples(store):
    ran = run_command("ingest", *SAMPLES, "--store", store)
    assert ran.code == 0, ran
    return store


def sql_names(store, only=None):
    """Each view and macro that is not led by `_`, with its parameters' positions and its columns' types.

    `only` lists the macros to describe, since a later one may need arguments that are not known here.
    """
    store = rollscope.Store(store)

    def columns(relation):
        return dict(rollscope.sql(f"DESCRIBE FROM {relation}", store)["column_name", "column_type"].rows())

    is_public = "database_name = 'temp' AND NOT internal AND NOT starts_with(name, '_')"
    views = f"SELECT view_name AS name FROM duckdb_views() WHERE {is_public} ORDER BY name"
    described = {name: {"columns": columns(name)} for name in rollscope.sql(views, store)["name"]}

    macros = f"SELECT function_name AS name, function_type, parameters FROM duckdb_functions() WHERE {is_public}"
    for name, kind, parameters in sorted(rollscope.sql(macros, store).rows()):
        if only is not None and name not in only:
            continue
        described[name] = {"parameters": {parameter: position for position, parameter in enumerate(parameters)}}
        if kind == "table_macro":
            described[name]["columns"] = columns(f"{name}({MACRO_ARGUMENTS.get(name, '')})")
    return described


def json_keys(store):
    """The keys of each command's JSON. It changes the store, and writes into the working folder."""
    first_id = "SELECT min(episode_id) FROM episodes WHERE run = $run"
    values = {
        "response": rollscope.sql(first_id, store, {"run": "grpo"}).item(),
        "episode": rollscope.sql(first_id, store, {"run": "gymnasium"}).item(),
        "control": PROJECT / "data/gymnasium",
        "table": PROJECT / "data/gymnasium/CartPole-v1/random-0.parquet",
    }

    def run(line, *more, code=0):
        ran = run_command(*(word.format(**values) for word in shlex.split(line)), "--store", store, *more)
        assert ran.code == code, (line, ran)
        return ran

    described = {line: _keys(run(line, "--format", "json").json) for line in JSON_COMMANDS}
    run(NIGHTLY)
    for name in ("compare.json", "check.json", "evaluate.json"):
        described[f"nightly/{name}"] = _keys(json.loads(Path("nightly", name).read_text()))
    # Only damage gives `store verify` a row.
    next(Path(store).glob("data/*.steps.parquet")).write_bytes(b"")
    described["store verify"] = _keys(run("store verify", "--format", "json", code=3).json)
    return described


def _keys(document):
    keys = {"document": list(document), "schema_version": document["schema_version"], "row": list(document["rows"][0])}
    if "episode" in document:
        keys["episode"] = list(document["episode"])
    return keys


def json_by_lines(value, depth):
    """JSON with a line for each key of the outer `depth` levels, so that a search finds one name on one line."""
    if depth == 0 or not isinstance(value, dict):
        return json.dumps(value, separators=(",", ":"))
    lines = [f"{json.dumps(key)}:{json_by_lines(inner, depth - 1)}" for key, inner in value.items()]
    return "{\n" + ",\n".join(lines) + "\n}"


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        store = ingest_samples(Path("store"))
        sections = {
            "modules": modules(),
            "homes": homes(),
            "python": python_names(),
            "commands": command_line(),
            "sql": sql_names(store),
            "json": json_keys(store),
        }
    print(json_by_lines(sections, depth=2))


if __name__ == "__main__":
    main()

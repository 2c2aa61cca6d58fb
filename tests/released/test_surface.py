"""Everything public in version 0.1.0 is still there. If a test here fails, the code must change, not the record."""

import json
import shutil
from importlib import import_module

import pytest

import rollscope
from tests.released import surface

RELEASED = json.loads(surface.RECORDED.read_text())


def losses(released, current, place=()):
    """What `released` has and `current` lacks, as sentences. Dicts and lists may have gained items."""
    where = " > ".join(place)
    if isinstance(released, dict):
        found = []
        for key, value in released.items():
            if key in current:
                found += losses(value, current[key], (*place, key))
            else:
                found.append(f"{where} lacks {key}")
        return found
    if isinstance(released, list):
        return [f"{where} lacks {item}" for item in released if item not in current]
    return [] if released == current else [f"{where} was {released} and is {current}"]


def assert_kept(section, current):
    lost = losses(RELEASED[section], current, (section,))
    assert not lost, "\n".join(lost)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return surface.ingest_samples(tmp_path_factory.mktemp("released") / "store")


def test_a_loss_is_found_and_an_addition_is_none():
    released = {"show": {"keywords": ["limit", "data"], "required": 1}, "scan": {}}
    current = {"show": {"keywords": ["data", "new"], "required": 2}, "new": {}}
    assert losses(released, current, ("python",)) == [
        "python > show > keywords lacks limit",
        "python > show > required was 1 and is 2",
        "python lacks scan",
    ]


def test_every_module_path_imports():
    failures = []
    for name in RELEASED["modules"]:
        try:
            import_module(name)
        except ImportError as error:
            failures.append(f"{name}: {error}")
    assert not failures, "\n".join(failures)


def test_each_name_imports_from_the_module_that_defined_it():
    strays = [
        f"{module}.{name}"
        for name, module in RELEASED["homes"].items()
        if getattr(import_module(module), name, None) is not getattr(rollscope, name)
    ]
    assert strays == []


def test_functions_and_classes_keep_their_arguments_and_defaults():
    assert_kept("python", surface.python_names())


def test_commands_keep_their_flags():
    assert_kept("commands", surface.command_line())


def test_views_and_macros_keep_their_columns_and_parameters(store):
    assert_kept("sql", surface.sql_names(store, only=RELEASED["sql"]))


def test_commands_keep_their_json_keys(store):
    assert_kept("json", surface.json_keys(shutil.copytree(store, "store")))

"""Asks for a diagnosis, and runs the command that a finding gives."""

import shlex

from tests.support import run_command


def diagnosis_of(*arguments):
    ran = run_command("diagnose", *arguments, "--format", "json")
    assert ran.code == 0, ran
    return ran.json


def found(*arguments):
    """The findings of one trial, by name."""
    rows = diagnosis_of(*arguments)["rows"]
    by_name = {row["finding"]: row for row in rows}
    assert len(by_name) == len(rows)
    return by_name


def shown(finding):
    """The JSON that a finding's `query` prints."""
    program, *arguments = shlex.split(finding["query"])
    assert program == "rollscope"
    ran = run_command(*arguments, "--format", "json")
    assert ran.code == 0, ran
    return ran.json

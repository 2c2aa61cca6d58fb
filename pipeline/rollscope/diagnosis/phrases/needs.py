"""What the finding `emerging-phrase` reads."""

import re
from dataclasses import dataclass

import numpy as np

from rollscope.diagnosis.curves import Integers, curves_of
from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import Need
from rollscope.diagnosis.phrases.trials import Speech, sampling_notices, speeches_in
from rollscope.plaintext import sql_name
from rollscope.statistics.series import Floats

# Names of a column or a part of the reward that say whether an answer is right.
_CORRECTNESS = re.compile(r"(?<![a-z])(correct|accura|acc(?![a-z])|exact_?match|solved|success|passed)")
_OF_FORM = re.compile("format|syntax|tool|call")
_NUMBERS = ("BOOLEAN", "BIGINT", "DOUBLE")


@dataclass(frozen=True)
class Witness:
    """A measure along training that should rise if the policy really gets better."""

    name: str
    iterations: Integers
    values: Floats


def _speeches(examined: Examined) -> dict[int, Speech]:
    if not examined.has("texts"):
        return {}
    examined.session.need("_examined_episodes")
    speeches = list(speeches_in(examined.session, "FROM _examined_episodes"))
    examined.notices.extend(sampling_notices(speeches))
    return {examined.trials.index(speech.trial): speech for speech in speeches}


def _correctness(examined: Examined) -> dict[int, Witness]:
    """A part of the reward is preferred to a column, and any other column to `success`."""
    if not any(speech.phrases for speech in examined.get(SPEECH).values()):
        return {}
    session = examined.session
    found: dict[int, Witness] = {}
    parts = session.fetch("SELECT DISTINCT part FROM _part_metrics ORDER BY part").column("part")
    for part in filter(_is_correctness, parts):
        for trial, curve in curves_of(examined, f"part.{part}").items():
            if len(curve):
                found.setdefault(trial, Witness(part, curve.iterations, curve.means))

    columns = [name for name, kind in session.manifest.columns("episodes").items() if kind in _NUMBERS]
    for column in sorted(filter(_is_correctness, columns), key=lambda name: (name == "success", name)):
        value = f"{sql_name(column)}::DOUBLE"
        means = (
            f"SELECT _trial, iteration, _sum({value}) / count(*) AS mean FROM _examined_episodes "
            f"WHERE isfinite({value}) AND iteration IS NOT NULL AND NOT is_validation(split) GROUP BY ALL"
        )
        lists = "list(iteration ORDER BY iteration), list(mean ORDER BY iteration)"
        query = f"SELECT _trial, {lists} FROM ({means}) GROUP BY _trial"
        for trial, iterations, values in session.fetch(query):
            found.setdefault(trial, Witness(column, np.array(iterations), np.array(values)))
    return found


def _is_correctness(name: str) -> bool:
    return bool(_CORRECTNESS.search(name.lower())) and not _OF_FORM.search(name.lower())


SPEECH = Need("text of responses", _speeches)
CORRECTNESS = Need("measure of correctness", _correctness)

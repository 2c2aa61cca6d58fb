"""The curves of the parts of each trial's reward."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from rollscope.diagnosis.curves import Curve, curves_of
from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import Need

# Names that say that a part is what the run is for, and names that say that it only restrains the policy.
_TASK = re.compile(
    r"correct|accura|(^|[^a-z])(acc|em|f1)($|[^a-z])|answer|success|pass|solved|task|outcome|exact|track"
)
_RESTRAINT = re.compile(r"penal|cost|length|(^|[^a-z])(kl|len)($|[^a-z])|overlong|repetit|cosine")
_PARTS = """
SELECT m.metric, m.part, m.is_lower_better, coalesce(w.is_unweighted, false) AS is_unweighted
FROM _part_metrics AS m
LEFT JOIN (SELECT part, bool_and(weight = 0) AS is_unweighted FROM reward_parts GROUP BY part) AS w USING (part)
WHERE m.metric = 'part.' || m.part
ORDER BY m.part"""


@dataclass(frozen=True)
class Part:
    name: str
    curve: Curve
    # None if no weight tells.
    is_lower_better: bool | None
    # It is only measured, and adds nothing to the reward.
    is_unweighted: bool

    @property
    def is_task(self) -> bool:
        return _TASK.search(self.name.lower()) is not None and not self.is_restraint

    @property
    def is_restraint(self) -> bool:
        is_never_positive = self.curve.peaks.max() <= 0 and self.curve.means.min() < 0
        return bool(self.is_lower_better or is_never_positive or _RESTRAINT.search(self.name.lower()))

    @property
    def earnings(self) -> Curve:
        """The curve, turned so that higher is better."""
        return replace(self.curve, means=-self.curve.means) if self.is_lower_better else self.curve


def _parts(examined: Examined) -> dict[int, list[Part]]:
    parts = defaultdict(list)
    for metric, name, is_lower_better, is_unweighted in examined.session.fetch(_PARTS):
        for trial, curve in curves_of(examined, metric).items():
            parts[trial].append(Part(name, curve, is_lower_better, is_unweighted))
    return {trial: of_trial for trial, of_trial in parts.items() if len(of_trial) > 1}


PARTS = Need("reward of several parts", _parts)

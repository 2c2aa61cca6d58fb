"""The training reward rises while the validation reward falls."""

from rollscope.diagnosis.curves import FEWEST_POINTS, TOO_SHORT, TRAINING_REWARD, VALIDATION_REWARD
from rollscope.diagnosis.model import CannotTell, Check, Examples, Facts, Finding, Outcome
from rollscope.diagnosis.movements import LIKELY, change_since, decline_of
from rollscope.diagnosis.words import from_to

_FEWEST_VALIDATIONS = 6


def judge(facts: Facts) -> Outcome:
    training, validation = facts[TRAINING_REWARD], facts[VALIDATION_REWARD]
    if len(training) < FEWEST_POINTS:
        return TOO_SHORT
    if len(validation) < _FEWEST_VALIDATIONS:
        return CannotTell(f"there are fewer than {_FEWEST_VALIDATIONS} validations")
    decline = decline_of(validation)
    if decline is None:
        return None
    trained = change_since(training, decline.since)
    if trained.z < LIKELY:
        return None

    return Finding(
        "problem",
        decline.since,
        f"Validation reward fell {from_to(decline.change.before, decline.change.after)}, "
        f"while training reward rose {from_to(trained.before, trained.after)}.",
        "Keep the checkpoint from before the fall. Read late rollouts for a trick that pays only in training, "
        "and see how often each prompt has been used.",
        validation.query,
        Examples("total_reward", "is_validation(split)", decline.settled),
        validation.means.tolist(),
        validation.metric,
    )


CHECK = Check("validation-gap", judge, needs=(TRAINING_REWARD, VALIDATION_REWARD))

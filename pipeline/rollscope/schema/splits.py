"""Which splits are held out from training. The SQL macro `is_validation` is tested against this module."""

TRAIN, VALIDATION = "train", "validation"

TRAINING_WORDS = frozenset({"train", "training"})

# A name that a program has to search for its split, such as a folder's, is held out if it has one of these words.
HELD_OUT_WORDS = frozenset(
    {"val", "valid", "validate", "validation", "eval", "evals", "evaluation", "test", "tests", "testing", "dev"}
)

# Every word above starts with one of these.
HELD_OUT_PREFIXES = ("val", "eval", "test", "dev")


def is_held_out(split: str | None) -> bool:
    """Whether the name of a split, such as `val-core` or `testset`, says that it is not trained on."""
    return split is not None and split.lower().startswith(HELD_OUT_PREFIXES)

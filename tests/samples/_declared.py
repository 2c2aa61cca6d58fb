"""How a sample says what it holds. tests/readers/test_contract.py holds each reader to that."""

from dataclasses import dataclass

# The columns that are compared, for each view that a reader can fill.
COLUMNS = {
    "episodes": ("total_reward", "length"),
    "steps": ("step", "reward"),
    "texts": ("prompt", "response"),
    "trainer_metrics": ("iteration", "name", "value"),
    "params": ("name", "value"),
    "spans": ("name", "start_ns", "end_ns"),
    "captures": ("pid", "has_device"),
    "device_time": ("compute_ns", "communication_ns", "busy_ns"),
}


@dataclass(frozen=True)
class Declared:
    """The rows of a sample, worked out from what its maker wrote and never by a reader.

    Attributes:
        whole: For each view, its rows as tuples of COLUMNS, in any order. A view that is left out has no rows,
            except for `params`, which is then not looked at.
        cut_at: Text in the sample's largest file. The test cuts the file just before the last place where it occurs.
            Without it the file is cut in half.
        before_cut: The rows of what is whole before the cut. Without them, the cut file must be refused.
        cut_is_normal: Its writer leaves cut tails as a matter of course, so they are read without a warning.
    """

    whole: dict
    cut_at: str | None = None
    before_cut: dict | None = None
    cut_is_normal: bool = False


def rows_of_steps(*episodes):
    """The rows of episodes that are given as lists of rewards."""
    return {
        "episodes": [(sum(rewards), len(rewards)) for rewards in episodes],
        "steps": [(step, reward) for rewards in episodes for step, reward in enumerate(rewards)],
    }

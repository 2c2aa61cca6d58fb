import numpy as np
import pytest

from rollscope.errors import InputError
from tests.readers.control.reading import read
from tests.samples.control import evaluations_file


@pytest.mark.parametrize("shape", [(2, 2), (2, 2, 1)])
def test_a_checkpoint_is_an_iteration(shape):
    results = np.arange(4.0).reshape(shape)
    lengths, successes = [[5, 6], [7, 8]], [[0.0, 0.0], [0.0, 1.0]]
    path = evaluations_file("any.npz", timesteps=[100, 200], results=results, ep_lengths=lengths, successes=successes)
    assert read(path).episodes("iteration", "total_reward", "length", "success", "terminated") == [
        (100, 0, 5, False, None),
        (100, 1, 6, False, None),
        (200, 2, 7, False, None),
        (200, 3, 8, True, None),
    ]


@pytest.mark.notices("uneven-array")
def test_successes_of_only_some_episodes_are_unknown():
    got = read(evaluations_file("evaluations.npz", successes=[[True]]))
    assert got.episodes("success") == [None, None]
    assert "'successes' does not have a value per episode" in got.warnings


def test_ragged_results_are_not_unpickled():
    with pytest.raises(InputError, match="'results' is a pickle"):
        read(evaluations_file("evaluations.npz", timesteps=[1, 2], results=np.array([[1.0], [1.0, 2.0]], object)))

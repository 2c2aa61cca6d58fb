"""Scenarios that show in datasets of transitions, in the formats of Minari, D4RL, robomimic and LeRobot."""

import json
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import polars as pl
from gymnasium.spaces import Box
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage
from numpy.random import Generator
from scipy import signal

from benchmarks.simulation.scenario import Scenario, Written, log_uniform, name_of, pick

SCENARIOS: list[Scenario] = []


@dataclass
class Episode:
    # One row more than there are steps.
    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray

    @property
    def is_last(self) -> np.ndarray:
        return np.arange(len(self.rewards)) == len(self.rewards) - 1


@dataclass
class Dataset:
    random: Generator
    episodes: list[Episode]
    # Actions are declared to lie between this and its negative.
    bound: float

    def some(self, most_share: float) -> list[Episode]:
        """At least one episode, and never the first."""
        count = self.random.integers(1, max(1, round(most_share * len(self.episodes))) + 1)
        return [self.episodes[index] for index in 1 + self.random.permutation(len(self.episodes) - 1)[:count]]


def _healthy_dataset(random: Generator) -> Dataset:
    """Smooth actions, and observations that follow them at a scale of their own."""
    bound, actuators, sensors = pick(random, (0.4, 1.0, 2.0, 100.0)), random.integers(1, 8), random.integers(3, 18)
    response = random.normal(size=(actuators, sensors)) * log_uniform(random, 0.001, 10)
    longest, episodes = log_uniform(random, 60, 300), []
    for _ in range(round(log_uniform(random, 10, 100))):
        steps = round(longest * random.uniform(0.5, 1))
        pushes = np.tanh(signal.lfilter([0.3], [1, -0.9], random.normal(size=(steps + 1, actuators)), axis=0))
        observations = np.cumsum(pushes @ response, axis=0) + random.normal(size=sensors)
        actions = bound * pushes[1:]
        episodes.append(Episode(observations.astype(np.float32), actions.astype(np.float32), random.random(steps)))
    return Dataset(random, episodes, bound)


def _write_minari(dataset: Dataset, folder: Path) -> None:
    first = dataset.episodes[0]
    spaces = (
        Box(-np.inf, np.inf, first.observations.shape[1:]),
        Box(-dataset.bound, dataset.bound, first.actions.shape[1:]),
    )
    storage = MinariStorage.new(folder.absolute() / "data", *spaces)
    storage.update_episodes(
        EpisodeBuffer(
            observations=episode.observations,
            actions=episode.actions,
            rewards=episode.rewards,
            terminations=episode.is_last,
            truncations=np.zeros_like(episode.is_last),
        )
        for episode in dataset.episodes
    )
    storage.update_metadata({"dataset_id": "simulated-v0", "minari_version": "0.5.3"})


def _write_d4rl(dataset: Dataset, folder: Path) -> None:
    with h5py.File(folder / "dataset.hdf5", "w") as file:
        file["observations"] = np.concatenate([episode.observations[:-1] for episode in dataset.episodes])
        file["actions"] = np.concatenate([episode.actions for episode in dataset.episodes])
        file["rewards"] = np.concatenate([episode.rewards for episode in dataset.episodes])
        file["terminals"] = np.concatenate([episode.is_last for episode in dataset.episodes])
        file["timeouts"] = np.zeros(len(file["terminals"]), bool)


def _write_robomimic(dataset: Dataset, folder: Path) -> None:
    with h5py.File(folder / "demos.hdf5", "w") as file:
        for number, episode in enumerate(dataset.episodes):
            demo = file.create_group(f"data/demo_{number}")
            demo.attrs["num_samples"] = len(episode.rewards)
            demo["obs/state"], demo["actions"] = episode.observations[:-1], episode.actions
            demo["rewards"], demo["dones"] = episode.rewards, episode.is_last.astype(int)


def _write_lerobot(dataset: Dataset, folder: Path) -> None:
    frames = pl.concat(
        pl.DataFrame(
            {
                "observation.state": episode.observations[:-1],
                "action": episode.actions,
                "episode_index": np.full(len(episode.rewards), number),
                "frame_index": np.arange(len(episode.rewards)),
                "next.reward": episode.rewards,
                "next.done": episode.is_last,
            }
        )
        for number, episode in enumerate(dataset.episodes)
    )
    frames.write_parquet(folder / "data/chunk-000/file-000.parquet", mkdir=True)
    (folder / "meta").mkdir()
    info = {"codebase_version": "v3.0", "fps": 30, "total_episodes": len(dataset.episodes), "total_frames": len(frames)}
    (folder / "meta/info.json").write_text(json.dumps(info))


_WRITERS = {"minari": _write_minari, "d4rl": _write_d4rl, "robomimic": _write_robomimic, "lerobot": _write_lerobot}
Change = Callable[[Dataset], None]


def _scenario(finding: str | None = None, formats: tuple[str, ...] = tuple(_WRITERS)) -> Callable[[Change], Change]:
    def add(change: Change) -> Change:
        def write(random: Generator, folder: Path) -> Written:
            dataset, format_name = _healthy_dataset(random), pick(random, formats)
            change(dataset)
            _WRITERS[format_name](dataset, folder)
            return Written(f"{format_name}, {len(dataset.episodes)} episodes", charts=_charts(dataset))

        SCENARIOS.append(Scenario(name_of(change), finding, write))
        return change

    return add


def _charts(dataset: Dataset) -> dict[str, np.ndarray]:
    """A value for each episode."""
    figures = {
        "return": lambda each: each.rewards.sum(),
        "bad values": lambda each: (~np.isfinite(each.observations)).sum() + (~np.isfinite(each.actions)).sum(),
        "largest action over bound": lambda each: np.abs(each.actions).max() / dataset.bound,
        "share standing still": lambda each: (each.observations[1:, 0] == each.observations[:-1, 0]).mean(),
        "copies": lambda each: sum(np.array_equal(each.actions, other.actions) for other in dataset.episodes),
    }
    return {name: np.array([figure(each) for each in dataset.episodes]) for name, figure in figures.items()}


def _stand_still(episode: Episode, share: float, at_start: bool) -> None:
    steps = round(share * len(episode.actions))
    if at_start:
        episode.observations[:steps], episode.actions[:steps] = episode.observations[steps], 0
    else:
        episode.observations[-steps:], episode.actions[-steps:] = episode.observations[-steps - 1], 0


# Healthy datasets.


@_scenario()
def healthy_demonstrations(dataset: Dataset) -> None:
    """People take a moment to begin."""
    for episode in dataset.episodes:
        _stand_still(episode, dataset.random.uniform(0, 0.08), at_start=True)


@_scenario()
def empty_column(dataset: Dataset) -> None:
    for episode in dataset.episodes:
        episode.observations[:, -1] = np.nan


@_scenario()
def deterministic_evaluation(dataset: Dataset) -> None:
    dataset.episodes = [dataset.episodes[0]] * len(dataset.episodes)


@_scenario(formats=("minari",))
def actions_at_bounds(dataset: Dataset) -> None:
    for episode in dataset.episodes:
        episode.actions = np.clip(episode.actions * 3, -dataset.bound, dataset.bound)


# Faults.


@_scenario("bad-values")
def sensor_drops_out(dataset: Dataset) -> None:
    field, value = pick(dataset.random, ("observations", "actions")), pick(dataset.random, (np.nan, np.nan, np.inf))
    for episode in dataset.some(0.1):
        first = dataset.random.integers(len(episode.actions))
        getattr(episode, field)[first : first + dataset.random.integers(1, 20), 0] = value


@_scenario("duplicates")
def episodes_are_copied(dataset: Dataset) -> None:
    for episode in dataset.some(0.2):
        dataset.episodes.insert(dataset.random.integers(len(dataset.episodes)), deepcopy(episode))


@_scenario("out-of-bounds", formats=("minari",))
def actions_are_not_clipped(dataset: Dataset) -> None:
    for episode in dataset.some(0.5):
        episode.actions *= dataset.random.uniform(1.2, 4) * dataset.bound / np.abs(episode.actions).max()


@_scenario("idle")
def recording_runs_on(dataset: Dataset) -> None:
    for episode in dataset.some(0.4):
        _stand_still(episode, dataset.random.uniform(0.55, 0.85), at_start=bool(dataset.random.integers(2)))

"""Synthetic episodes, and each control format written from them."""

import gymnasium
import numpy as np

import rollscope
from tests.samples import control
from tests.support import write

BOX = gymnasium.spaces.Box(-1, 1, (2,), np.float32)
STEPS = 30


def walks(count, seed=0, steps=STEPS):
    """Episodes whose observation is the sum of the actions so far. Each earns more than the one before."""
    random = np.random.default_rng(seed)
    episodes = []
    for number in range(count):
        actions = random.uniform(-1, 1, (steps, 2)).astype(np.float32)
        observations = np.cumsum([random.normal(size=2), *actions], axis=0).astype(np.float32)
        rewards = [float(number)] * steps
        episodes.append(control.minari_episode(rewards, observations=observations, actions=actions))
    return episodes


def copy_of(episode, **changes):
    return {name: np.copy(values) for name, values in episode.items()} | changes


def minari(folder, episodes, storage="hdf5", actions=BOX, observations=None):
    observations = observations or gymnasium.spaces.Box(-np.inf, np.inf, (2,))
    return control.minari_dataset(folder / "dataset", episodes, storage, (observations, actions))


def flat(episodes):
    """A column for each array, with a row for each step."""
    columns = {name: np.concatenate([each[name] for each in episodes]) for name in ("actions", "rewards")}
    return columns | {
        "observations": np.concatenate([each["observations"][:-1] for each in episodes]),
        "terminals": np.concatenate([each["terminations"] for each in episodes]),
    }


def d4rl(folder, episodes):
    return control.hdf5_file(folder / "flat.hdf5", flat(episodes))


def robomimic(folder, episodes):
    def demo(each):
        before, after = each["observations"][:-1], each["observations"][1:]
        seen = {"obs": {"x": before[:, :1], "y": before[:, 1]}, "next_obs": {"x": after[:, :1], "y": after[:, 1]}}
        return control.robomimic_demo(each["rewards"], actions=each["actions"], **seen)

    demos = {f"demo_{number}": demo(each) for number, each in enumerate(episodes)}
    return control.robomimic_file(folder / "demos.hdf5", demos)


def lerobot(folder, episodes):
    frames = [
        control.lerobot_frames(number, each["rewards"], number * STEPS)
        | {"observation.state": each["observations"][:-1].tolist(), "action": each["actions"].tolist()}
        for number, each in enumerate(episodes)
    ]
    return control.lerobot_dataset(folder / "robot", frames)


def rllib(folder, episodes):
    batches = [
        control.rllib_batch(
            [number] * STEPS,
            each["rewards"].tolist(),
            each["terminations"].tolist(),
            obs=each["observations"][:-1].tolist(),
            actions=each["actions"].tolist(),
        )
        for number, each in enumerate(episodes)
    ]
    return write(folder / "output.json", batches)


def parquet(folder, episodes):
    return write(folder / "steps.parquet", {name: values.tolist() for name, values in flat(episodes).items()})


def csv(folder, episodes):
    """Each element has a column, and `action_logp` is no action."""
    columns = flat(episodes)
    rows = zip(*columns["observations"].T, *columns["actions"].T, columns["rewards"], columns["terminals"], strict=True)
    lines = [",".join(map(str, row)) + ",-inf\n" for row in rows]
    return write(folder / "steps.csv", "obs_0,obs_1,action_0,action_1,reward,done,action_logp\n" + "".join(lines))


class Replay(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,))
    action_space = BOX

    def reset(self, *, seed=None, options=None):
        self.episode, self.steps = options, 0
        return options["observations"][0], {}

    def step(self, action):
        self.steps += 1
        rewards = self.episode["rewards"]
        return self.episode["observations"][self.steps], rewards[self.steps - 1], self.steps == len(rewards), False, {}


def recorded(folder, episodes):
    with rollscope.record(Replay(), folder / "store", run="live") as env:
        for each in episodes:
            env.reset(options=each)
            for action in each["actions"]:
                env.step(action)
    return folder / "store"

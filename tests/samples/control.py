"""Makers of small synthetic files in the control and robotics formats. Minari's are written by Minari itself."""

import json
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa

from tests.samples._declared import Declared, rows_of_steps
from tests.support import write

# Every minimal source holds two episodes, with these rewards.
REWARDS = ([1.0, 2.0, 3.0], [4.0, 5.0])


def hdf5_file(path, tree):
    """Nested dicts become groups, and a name that starts with @ is an attribute."""

    def fill(group, items):
        for name, value in items.items():
            if name.startswith("@"):
                group.attrs[name[1:]] = value
            elif isinstance(value, dict):
                fill(group.create_group(name), value)
            else:
                group[name] = value

    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        fill(file, tree)
    return path


def minari_episode(rewards, /, **fields):
    """The fields of an episode that terminates, whose observation at step t is [t, -t]."""
    steps = len(rewards)
    return {
        "observations": np.arange(steps + 1, dtype=np.float32)[:, None] * np.float32([1, -1]),
        "actions": np.arange(steps) % 2,
        "rewards": np.array(rewards, float),
        "terminations": np.arange(steps) == steps - 1,
        "truncations": np.zeros(steps, bool),
    } | fields


def minari_dataset(folder, episodes=None, storage="hdf5", spaces=None, env=None):
    import gymnasium
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    folder = Path(folder).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    spaces = spaces or (gymnasium.spaces.Box(-np.inf, np.inf, (2,)), gymnasium.spaces.Discrete(2))
    written = MinariStorage.new(folder / "data", *spaces, env and gymnasium.spec(env), storage)
    # With more threads, Minari writes the blocks of a long episode in a random order.
    threads = pa.cpu_count()
    pa.set_cpu_count(1)
    try:
        written.update_episodes(EpisodeBuffer(**fields) for fields in episodes or map(minari_episode, REWARDS))
    finally:
        pa.set_cpu_count(threads)
    written.update_metadata({"dataset_id": "sample-v0", "minari_version": "0.5.3"})
    return folder


def d4rl_file(path, **arrays):
    """An array given as None is left out."""
    steps = len(arrays.get("rewards", range(5)))
    usual = {
        "observations": np.arange(2.0 * steps).reshape(steps, 2),
        "actions": np.ones((steps, 1), np.float32),
        "rewards": np.concatenate(REWARDS),
        "terminals": np.arange(steps) == 2,
        "timeouts": np.arange(steps) == 4,
    }
    return hdf5_file(path, {name: values for name, values in (usual | arrays).items() if values is not None})


def robomimic_demo(rewards, /, **fields):
    steps = len(rewards)
    usual = {
        "@num_samples": steps,
        "actions": np.ones((steps, 2)),
        "rewards": rewards,
        "dones": np.ones(steps, int),
        "obs": {"position": np.arange(steps)[:, None] * [1.0, 2.0]},
        "next_obs": {"position": np.arange(1, steps + 1)[:, None] * [1.0, 2.0]},
    }
    return {name: value for name, value in (usual | fields).items() if value is not None}


def robomimic_file(path, demos=None, **rest):
    demos = demos or {f"demo_{number}": robomimic_demo(rewards) for number, rewards in enumerate(REWARDS)}
    return hdf5_file(path, {"data": {"@env_args": json.dumps({"env_name": "Lift"}), **demos}, **rest})


def lerobot_frames(episode, rewards, first_index=0):
    steps = range(len(rewards))
    return {
        "observation.state": [[float(step), 0.5] for step in steps],
        "action": [[1.0] for _ in steps],
        "episode_index": [episode for _ in steps],
        "frame_index": list(steps),
        "index": [first_index + step for step in steps],
        "task_index": [episode % 2 for _ in steps],
        "next.reward": list(rewards),
        "next.done": [step == steps[-1] for step in steps],
    }


def lerobot_dataset(folder, episodes=None, version=2, **info):
    folder = Path(folder)
    episodes = episodes or [lerobot_frames(0, REWARDS[0]), lerobot_frames(1, REWARDS[1], 3)]
    tasks = ["push the block", "open the drawer"]
    if version == 2:
        for number, frames in enumerate(episodes):
            write(folder / f"data/chunk-000/episode_{number:06}.parquet", frames)
        write(folder / "meta/tasks.jsonl", [{"task_index": n, "task": task} for n, task in enumerate(tasks)])
    else:
        joined = {name: [value for frames in episodes for value in frames[name]] for name in episodes[0]}
        write(folder / "data/chunk-000/file-000.parquet", joined)
        write(folder / "meta/tasks.parquet", {"task_index": [0, 1], "__index_level_0__": tasks})
        write(folder / "meta/episodes/chunk-000/file-000.parquet", {"episode_index": [0], "stats/next.reward": [9.0]})
    usual = {"codebase_version": f"v{version}.0", "total_episodes": len(episodes), "data_path": "not/to/be/trusted"}
    write(folder / "meta/info.json", json.dumps(usual | info))
    return folder


def rllib_batch(ids, rewards, dones, /, **columns):
    observations = [[float(row), 0.5] for row in range(len(ids))]
    return {"type": "SampleBatch", "eps_id": ids, "rewards": rewards, "dones": dones, "obs": observations} | columns


def rllib_file(path):
    first = rllib_batch([70, 70], [1.0, 2.0], [False, False])
    return write(path, [first, rllib_batch([70, 31, 31], [3.0, 4.0, 5.0], [True, False, True])])


def evaluations_file(path, **arrays):
    usual = {"timesteps": [500], "results": [[6.0, 9.0]], "ep_lengths": [[3, 2]]}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **(usual | arrays))
    return Path(path)


SAMPLES = {
    "minari": lambda folder: minari_dataset(folder / "sample-v0"),
    "d4rl": lambda folder: d4rl_file(folder / "flat.hdf5"),
    "robomimic": lambda folder: robomimic_file(folder / "demos.hdf5"),
    "lerobot": lambda folder: lerobot_dataset(folder / "robot"),
    "rllib": lambda folder: rllib_file(folder / "output-worker-0_0.json"),
    "sb3-evaluations": lambda folder: evaluations_file(folder / "evaluations.npz"),
}
DECLARED = {
    "minari": Declared(rows_of_steps(*REWARDS)),
    "d4rl": Declared(rows_of_steps(*REWARDS)),
    "robomimic": Declared(rows_of_steps(*REWARDS)),
    "lerobot": Declared(rows_of_steps(*REWARDS)),
    # The first line has only two of the first episode's three steps.
    "rllib": Declared(rows_of_steps(*REWARDS), cut_at="dones", before_cut=rows_of_steps([1, 2])),
    "sb3-evaluations": Declared({"episodes": [(6, 3), (9, 2)]}),
}

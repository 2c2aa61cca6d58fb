"""Records data/gymnasium: real episodes of two environments, under three scripted policies and three seeds.

Run it with the `gymnasium` extra installed: python data/record_gymnasium.py
"""

from collections.abc import Iterator
from itertools import count, product
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

EPISODES = 12
TIME_LIMIT = 200
# How often each policy ignores the rule and acts at random.
POLICIES = {"random": 1.0, "noisy": 0.5, "scripted": 0.1}


def rule(env: str, observation: np.ndarray) -> int:
    if env == "CartPole-v1":
        return int(observation[2] + 0.5 * observation[3] > 0)  # Push the cart under the pole.
    return 2 if observation[1] >= 0 else 0  # Push the car the way that it is rolling.


def steps(env: str, policy: str, seed: int) -> Iterator[dict[str, Any]]:
    world = gymnasium.make(env, max_episode_steps=TIME_LIMIT)
    random = np.random.default_rng(seed)
    for episode in range(EPISODES):
        observation, _ = world.reset(seed=1000 * seed + episode)
        for step in count():
            explores = random.random() < POLICIES[policy]
            action = int(random.integers(world.action_space.n)) if explores else rule(env, observation)
            after, reward, terminated, truncated, _ = world.step(action)
            yield {
                "env": env,
                "policy": policy,
                "seed": seed,
                "episode_id": episode,
                "step": step,
                "observation": observation,
                "action": action,
                "reward": float(reward),
                "terminated": terminated,
                "truncated": truncated,
                "next_observation": after,
                # The pole succeeds by lasting, and the car by arriving.
                "is_success": truncated and not terminated if env == "CartPole-v1" else terminated,
            }
            observation = after
            if terminated or truncated:
                break


def main() -> None:
    for env, policy, seed in product(("CartPole-v1", "MountainCar-v0"), POLICIES, range(3)):
        path = Path(__file__).parent / "gymnasium" / env / f"{policy}-{seed}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        table = pa.Table.from_pylist(list(steps(env, policy, seed)))
        pq.write_table(table, path, compression="zstd", use_dictionary=["env", "policy"])


if __name__ == "__main__":
    main()

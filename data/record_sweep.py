"""Records data/sweep: Stable-Baselines3's PPO on CartPole-v1, at three learning rates with three seeds each.

rollscope does not depend on the trainer. In an environment of its own:

    pip install stable-baselines3 tensorboard pyyaml
    python data/record_sweep.py
"""

import shutil
from itertools import product
from pathlib import Path
from typing import Any

import gymnasium
import torch
import yaml
from stable_baselines3 import PPO
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

SWEEP = Path(__file__).parent / "sweep"
LEARNING_RATES = (0.00003, 0.0003, 0.003)
SEEDS = (0, 1, 2)
COMMON = {
    "algo": "ppo",
    "env": "CartPole-v1",
    "n_envs": 8,
    "total_timesteps": 40_960,
    "ppo": {"n_steps": 128, "batch_size": 256, "n_epochs": 10, "gamma": 0.99},
}


def train(folder: Path, config: dict[str, Any]) -> None:
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    workers = DummyVecEnv([lambda: gymnasium.make(config["env"])] * config["n_envs"])
    env = VecMonitor(workers, str(folder / "monitor.csv"))
    model = PPO("MlpPolicy", env, config["learning_rate"], seed=config["seed"], device="cpu", **config["ppo"])
    model.set_logger(configure(str(folder), ["tensorboard"]))
    model.learn(config["total_timesteps"])
    model.logger.close()
    env.close()


def drop_host_name(folder: Path) -> None:
    """TensorBoard names its file events.out.tfevents.TIME.HOST.PID.N."""
    (events,) = folder.glob("events.out.tfevents.*")
    started = events.name.removeprefix("events.out.tfevents.").partition(".")[0]
    events.rename(folder / f"events.out.tfevents.{started}.sample")


def main() -> None:
    torch.set_num_threads(1)
    shutil.rmtree(SWEEP, ignore_errors=True)
    for learning_rate, seed in product(LEARNING_RATES, SEEDS):
        folder = SWEEP / f"lr{learning_rate:g}-seed{seed}"
        train(folder, {"learning_rate": learning_rate, "seed": seed, **COMMON})
        drop_host_name(folder)


if __name__ == "__main__":
    main()

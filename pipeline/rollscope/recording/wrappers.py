"""Gymnasium wrappers that record every episode. Importing this module needs the `gymnasium` extra."""

from collections.abc import Mapping
from typing import Any, SupportsFloat, cast

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import iterate

from rollscope.recording.recorder import Recorder
from rollscope.recording.values import copied

Info = dict[str, Any]
_SUCCESS_KEYS = ("is_success", "success")


class RecordEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(
        self, env: gymnasium.Env[Any, Any], recorder: Recorder, *, payload: bool, keep_unfinished: bool
    ) -> None:
        super().__init__(env)
        self.recorder, self._payload = recorder, payload
        self._abandon = recorder.end_episode if keep_unfinished else recorder.discard_episode
        self._observation: Any = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        self._abandon()
        observation, info = self.env.reset(seed=seed, options=options)
        self._observation = copied(observation) if self._payload else None
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Info]:
        taken = copied(action) if self._payload else None
        observation, reward, terminated, truncated, info = self.env.step(action)
        before, self._observation = self._observation, copied(observation) if self._payload else None
        success = next((info[key] for key in _SUCCESS_KEYS if key in info), None)
        self.recorder.add_step(
            cast(float, reward),
            terminated,
            truncated,
            observation=before,
            action=taken,
            next_observation=self._observation,
            success=success,
        )
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        try:
            self.recorder.close()
        finally:
            super().close()


class RecordVectorEnv(VectorWrapper):
    def __init__(self, env: VectorEnv, recorder: Recorder, *, payload: bool, keep_unfinished: bool) -> None:
        super().__init__(env)
        self.recorder, self._payload = recorder, payload
        self._abandon = recorder.end_episode if keep_unfinished else recorder.discard_episode
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._observations: list[Any] = []
        # In next-step mode, the call after an ending only resets that environment.
        self._resetting = np.zeros(env.num_envs, bool)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        mask = np.array((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))  # The env pops it.
        observations, info = self.env.reset(seed=seed, options=options)
        for index in np.flatnonzero(mask):
            self._abandon(int(index))
        self._resetting[mask] = False
        self._observations = self._each(self.observation_space, observations)
        return observations, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        taken = self._each(self.action_space, actions)
        observations, rewards, terminations, truncations, infos = self.env.step(actions)
        before, self._observations = self._observations, self._each(self.observation_space, observations)
        for index in map(int, np.flatnonzero(~self._resetting)):
            after, info = self._observations[index], infos
            if self._mode == AutoresetMode.SAME_STEP and (terminations[index] or truncations[index]):
                # What came back is already of the next episode.
                after, info = infos["final_obs"][index] if self._payload else None, infos.get("final_info", {})
            self.recorder.add_step(
                rewards[index],
                terminations[index],
                truncations[index],
                env_index=index,
                observation=before[index],
                action=taken[index],
                next_observation=after,
                success=_success(info, index),
            )
        if self._mode == AutoresetMode.NEXT_STEP:
            self._resetting = np.logical_or(terminations, truncations)
        return observations, rewards, terminations, truncations, infos

    def close(self, **kwargs: Any) -> None:
        try:
            self.recorder.close()
        finally:
            super().close(**kwargs)

    def _each(self, space: gymnasium.Space[Any], batch: Any) -> list[Any]:
        return [copied(each) for each in iterate(space, batch)] if self._payload else [None] * self.num_envs


def _success(infos: Mapping[str, Any], index: int) -> Any:
    return next(
        (infos[key][index] for key in _SUCCESS_KEYS if key in infos and infos.get(f"_{key}", {index: True})[index]),
        None,
    )

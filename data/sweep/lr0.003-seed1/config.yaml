learning_rate: 0.003
seed: 1
algo: ppo
env: CartPole-v1
n_envs: 8
total_timesteps: 40960
ppo:
  n_steps: 128
  batch_size: 256
  n_epochs: 10
  gamma: 0.99

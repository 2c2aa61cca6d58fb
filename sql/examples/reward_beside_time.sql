-- Is the reward rising, and what does an iteration cost?
SELECT run, iteration, mean_reward, rollout_s, actor_s, wall_s, basis
FROM iterations
WHERE wall_s IS NOT NULL;

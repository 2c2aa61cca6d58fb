-- How does the reward change over the first ten steps of an episode?
SELECT run, step, count(*) AS episodes, avg(reward) AS mean_reward
FROM steps
WHERE step < 10 AND isfinite(reward)
GROUP BY ALL
ORDER BY ALL;

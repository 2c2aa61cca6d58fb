-- How much does a policy's mean return depend on the seed?
SELECT env, policy, count(*) AS seeds, min(mean_reward) AS worst_seed, max(mean_reward) AS best_seed
FROM evaluate(by := ['env', 'policy', 'seed'])
WHERE policy IS NOT NULL
GROUP BY ALL
ORDER BY ALL;

-- Which policy has the best mean return in each environment?
SELECT env, arg_max(policy, mean_reward) AS policy, max(mean_reward) AS mean_reward
FROM evaluate(by := ['env', 'policy'])
WHERE env IS NOT NULL
GROUP BY env
ORDER BY env;

-- How did the episodes do that ran into the time limit? Any macro takes a CTE or a view as tbl.
WITH cut_off AS (FROM episodes WHERE truncated)
SELECT run, episodes, mean_reward, std_reward
FROM evaluate(by := ['run'], tbl := 'cut_off');

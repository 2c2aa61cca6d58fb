-- needs: _stored _trial_of

-- The trials whose episodes are of several policies or control envs, which one mean for each iteration pools.
CREATE OR REPLACE TEMP VIEW _mixed_trials AS
SELECT run, trial
FROM (SELECT DISTINCT run, source, policy, if(group_id IS NULL, env, NULL) AS env FROM _stored('episodes'))
JOIN _trial_of USING (run, source)
GROUP BY run, trial
HAVING count(DISTINCT policy) > 1 OR count(DISTINCT env) > 1;

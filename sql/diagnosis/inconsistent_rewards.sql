-- needs: _text_digests _trial_of episodes

-- Each rollout that has a reward and a text, with a number that it shares with those that should have the same reward.
-- A prompt need not show all of its task, so rollouts of different groups are equal only if their ground truth is.
CREATE OR REPLACE TEMP MACRO _comparable_rollouts(tbl) AS TABLE
SELECT s.run, s.trial, e.split, e.iteration, episode_id, e.total_reward,
    hash(
        e.env, e.policy, e.seed, e.prompt_id, e.length, e.truncated, e.stop_reason, _prompt, _conversation, _truth,
        if(_truth IS NULL OR _has_attachment, e.group_id, s.source)
    ) AS _same
FROM _text_digests()
JOIN query_table(tbl) AS e USING (episode_id)
JOIN _trial_of AS s ON s.source_id = episode_id // 1000000000
WHERE _conversation IS NOT NULL AND isfinite(e.total_reward);

-- One row for each rollout that occurs more than once in an iteration.
CREATE OR REPLACE TEMP MACRO _repeated_rollouts(tbl) AS TABLE
WITH _rollouts AS MATERIALIZED (FROM _comparable_rollouts(tbl)),
_means AS (SELECT run, trial, favg(total_reward) AS _mean FROM _rollouts GROUP BY ALL),
_spreads AS (
    SELECT m.run, m.trial, favg(abs(total_reward - _mean)) AS _spread
    FROM _rollouts AS r JOIN _means AS m ON m.run = r.run AND m.trial IS NOT DISTINCT FROM r.trial
    GROUP BY ALL
),
_sets AS (
    SELECT run, trial, split, iteration, count(*) AS copies, min(total_reward) AS lowest, max(total_reward) AS highest,
        min((total_reward, episode_id))[2] AS lowest_episode_id, max((total_reward, episode_id))[2] AS highest_episode_id
    FROM _rollouts SEMI JOIN (SELECT _same FROM _rollouts GROUP BY _same HAVING count(*) > 1) USING (_same)
    GROUP BY run, trial, split, iteration, _same
    HAVING copies > 1
)
SELECT r.*, _spread,
    -- A hundredth is more than the last digit of a bfloat16.
    highest - lowest > greatest(0.01 * abs(lowest), 0.01 * abs(highest), 0.1 * _spread, 1e-6) AS _differs
FROM _sets AS r JOIN _spreads AS s ON s.run = r.run AND s.trial IS NOT DISTINCT FROM r.trial;

CREATE OR REPLACE TEMP MACRO inconsistent_rewards(tbl := 'episodes') AS TABLE
SELECT * EXCLUDE (_spread, _differs) FROM _repeated_rollouts(tbl)
WHERE _differs
ORDER BY run, trial, iteration, lowest_episode_id;

COMMENT ON MACRO TABLE inconsistent_rewards IS 'One row per rollout that occurs several times in an iteration with different rewards: run, trial, split, iteration, copies, the lowest and highest reward, and lowest_episode_id and highest_episode_id. Copies have the same prompt, messages, tool results and length, and are of one group or have the same recorded ground truth. A difference counts if it is above 1% of the rewards, and above a tenth of the mean absolute deviation of the trial''s rewards.';

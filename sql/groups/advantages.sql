-- needs: _responses _sum

-- tbl has whole groups.
CREATE OR REPLACE TEMP MACRO _advantages(tbl) AS TABLE
WITH members AS (
    SELECT episode_id, run, split, iteration, group_id, total_reward,
        hash(*COLUMNS(_group_keys()), _trial_number(episode_id)) AS _group
    FROM query_table(tbl)
),
moments AS (
    SELECT _group, list(total_reward ORDER BY episode_id) AS rewards, count(*) AS group_size,
        count(total_reward) = count(*) AND bool_and(isfinite(total_reward)) AS is_sound,
        -- verl gives a group of one the mean 0 and the deviation 1.
        CASE WHEN group_size = 1 THEN 0 WHEN min(total_reward) = max(total_reward) THEN min(total_reward)
            ELSE list_avg(rewards) END AS mean
    FROM members
    GROUP BY _group
)
-- This 1e-6 is verl's guard against dividing by 0, and no tolerance.
SELECT episode_id, run, split, iteration, group_id, group_size, total_reward,
    if(is_sound, total_reward - mean, NULL) AS centered,
    centered / (1e-6 + if(group_size = 1, 1, sqrt(list_sum([(r - mean) ** 2 FOR r IN rewards]) / (group_size - 1))))
        AS advantage
FROM members JOIN moments USING (_group);

CREATE OR REPLACE TEMP VIEW advantages AS FROM _advantages('_responses');

COMMENT ON VIEW advantages IS 'One row per response, with its GRPO advantage as verl computes it, from the dumped reward. A KL penalty is not in that.';
COMMENT ON COLUMN advantages.episode_id IS 'The response.';
COMMENT ON COLUMN advantages.run IS 'As in episodes.';
COMMENT ON COLUMN advantages.split IS 'As in episodes.';
COMMENT ON COLUMN advantages.iteration IS 'As in episodes.';
COMMENT ON COLUMN advantages.group_id IS 'As in episodes.';
COMMENT ON COLUMN advantages.group_size IS 'The responses in its group.';
COMMENT ON COLUMN advantages.total_reward IS 'As in episodes.';
COMMENT ON COLUMN advantages.centered IS 'The reward less the group''s mean. NULL if a reward in the group is unknown or not finite.';
COMMENT ON COLUMN advantages.advantage IS 'centered / (sample standard deviation + 1e-6). For a group of one, about the reward itself.';

-- needs: _stored _trial_number _responses

-- The same for the responses of one group. An episode that is in none has its own.
CREATE OR REPLACE TEMP MACRO _with_sibling_key(tbl) AS TABLE
SELECT *, hash(*COLUMNS(_group_keys()), _trial_number(episode_id), _alone) AS _siblings
FROM (SELECT *, if(group_id IS NULL, episode_id, NULL) AS _alone FROM query_table(tbl));

-- Episodes that are spread over the series and along training. tbl has episode_id, iteration, total_reward and _series.
-- Each series is cut into stretches, and each stretch gives one by chance, its best and its worst.
-- The order is such that the first few rows are spread too.
CREATE OR REPLACE TEMP MACRO _spread_sample(stretches, tbl) AS TABLE
WITH _stretched AS (
    SELECT episode_id, total_reward, _series,
        ntile(stretches) OVER (PARTITION BY _series ORDER BY iteration, episode_id) AS _stretch
    FROM query_table(tbl)
),
_picked AS (
    SELECT _series, _stretch, [
        arg_min(episode_id, hash(episode_id)),
        arg_max(episode_id, (total_reward, episode_id)) FILTER (isfinite(total_reward)),
        arg_min(episode_id, (total_reward, episode_id)) FILTER (isfinite(total_reward))
    ] AS _ids
    FROM _stretched
    GROUP BY _series, _stretch
)
SELECT episode_id
FROM (SELECT _series, _stretch, unnest(_ids) AS episode_id, unnest([1, 2, 3]) AS _kind FROM _picked)
WHERE episode_id IS NOT NULL
ORDER BY _kind, _stretch < stretches, _stretch > 1, hash(_stretch), hash(_series);

-- Each episode's steps in stretches of `_width`, as the steps with the least and the greatest reward of each.
-- tbl has episode_id, step, reward, action and _width.
CREATE OR REPLACE TEMP MACRO _thinned_steps(tbl) AS TABLE
SELECT episode_id, max(step) AS last_step, fsum(reward) AS gained,
    arg_min({'step': step, 'reward': reward, 'action': action}, (reward, step)) AS least,
    arg_max({'step': step, 'reward': reward, 'action': action}, (reward, -step)) AS most
FROM query_table(tbl)
GROUP BY episode_id, step // _width
ORDER BY episode_id, last_step;

-- needs: _inspected is_validation

-- Every copy but the first. Two policies, or two checkpoints, that act alike make no copies of each other.
CREATE OR REPLACE TEMP VIEW _duplicates AS
WITH _rows AS MATERIALIZED (
    SELECT run, trial, episode_id, split, length, digest, first_digest, last_digest, has_rich_observations,
        has_continuous_actions, hash(_cohort, policy, iteration) AS _peers
    FROM _inspected WHERE digest IS NOT NULL
),
_distinct AS (
    SELECT _peers, digest, length, min(episode_id) AS copy_of, count(*) AS _times,
        arg_min(first_digest, episode_id) AS _first, arg_min(last_digest, episode_id) AS _last
    FROM _rows GROUP BY ALL
),
_repeated AS (
    SELECT *,
        -- Where different episodes pass through one state, the states are few, and an episode can recur by chance.
        count(*) OVER (PARTITION BY _peers, _first) > 1 OR count(*) OVER (PARTITION BY _peers, _last) > 1 AS _meets_others
    FROM _distinct QUALIFY _times > 1
),
_variety AS (
    SELECT _peers, count(DISTINCT _first) AS _starts, avg(_times) AS _mean_times, avg((_times > 1)::INT) AS _share
    FROM _distinct GROUP BY _peers
)
SELECT run, trial, episode_id, length AS steps, copy_of,
    -- That is how a deterministic policy looks that is run again and again from one start, or from a few.
    (_starts = 1 AND (_share > 0.5 OR is_validation(split))) OR (_starts <= 10 AND _share > 0.5 AND _mean_times >= 3)
        AS is_replay,
    NOT is_replay AND length >= 3 AND (has_continuous_actions OR (has_rich_observations AND NOT _meets_others))
        AS is_problem
FROM _rows JOIN _repeated USING (_peers, digest, length) JOIN _variety USING (_peers)
WHERE episode_id > copy_of;

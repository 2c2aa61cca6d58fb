-- needs: _stored _inspected

CREATE OR REPLACE TEMP VIEW _out_of_bounds AS
WITH _episodes AS (
    SELECT run, trial, episode_id, _cohort, sum(outside_steps)::BIGINT AS steps, min(first_outside_step) AS step,
        bool_or(has_invalid_choice) AS _is_invalid, max(excess) AS excess,
        arg_max(farthest, excess) AS farthest, arg_max(low, excess) AS low, arg_max(high, excess) AS high,
        episode_id // 1000000000 IN (SELECT source_id FROM _stored('sources') WHERE reader = 'recorded') AS _is_recorded
    FROM _inspected WHERE outside_steps IS NOT NULL GROUP BY run, trial, episode_id, _cohort
),
_habits AS (
    SELECT _cohort, count(*) FILTER (steps > 0) AS _outside, _outside >= 3 OR 2 * _outside > count(*) AS _is_habit
    FROM _episodes GROUP BY _cohort
)
-- The recorder sees what a policy sends while it trains, and a Gaussian policy leaves the clipping to the environment.
SELECT run, trial, episode_id, step, steps, excess, farthest, low, high,
    _is_invalid OR NOT _is_recorded OR (NOT _is_habit AND excess > high - low) AS is_problem
FROM _episodes JOIN _habits USING (_cohort) WHERE steps > 0;

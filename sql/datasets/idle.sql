-- needs: _inspected _bad_values

-- A window is still if it moves at most a twentieth as far as the mean window of a lively episode.
CREATE OR REPLACE TEMP VIEW _idle AS
WITH _rows AS (FROM _inspected ANTI JOIN _bad_values USING (episode_id) WHERE moves IS NOT NULL),
_usual AS (
    SELECT _cohort, quantile_disc(list_avg(moves), 0.75) / 20 AS _least_move
    FROM _rows WHERE isfinite(list_sum(moves)) GROUP BY _cohort
    -- An observation that never moves in any episode is a placeholder.
    HAVING max(list_max(moves)) > 0
),
_still AS (
    SELECT run, trial, episode_id, length,
        round(sum(steps * len([move FOR move IN moves IF move <= _least_move]) / len(moves)))::BIGINT AS steps
    FROM _rows JOIN _usual USING (_cohort) GROUP BY run, trial, episode_id, length
)
SELECT *, steps / length AS still_share, false AS is_problem FROM _still WHERE still_share >= 0.4;

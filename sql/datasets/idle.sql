-- needs: _inspected

-- A window is still if it moves at most a twentieth as far as the mean window of a lively episode.
CREATE OR REPLACE TEMP VIEW _idle AS
WITH _rows AS (FROM _inspected WHERE moves IS NOT NULL),
_usual AS (
    SELECT _cohort, quantile_disc(list_avg(moves), 0.75) / 20 AS _least_move
    FROM _rows WHERE isfinite(list_sum(moves)) GROUP BY _cohort
)
SELECT run, episode_id, length,
    round(sum(steps * len([move FOR move IN moves IF move <= _least_move]) / len(moves)))::BIGINT AS still_steps
FROM _rows JOIN _usual USING (_cohort)
GROUP BY run, episode_id, length HAVING 5 * still_steps >= 2 * length;

-- needs: _values_of trials

-- The clock at the last logged value in each of at most `bins` stretches of iterations. tbl is as for _values_of.
CREATE OR REPLACE TEMP MACRO _clock_readings(metric, bins, tbl) AS TABLE
WITH _timed AS MATERIALIZED (
    SELECT _trial, iteration, elapsed_s FROM _series_values(metric, tbl) WHERE isfinite(elapsed_s)
),
_spans AS (
    SELECT _trial, min(iteration) AS _start, greatest(1, max(iteration)::DOUBLE - min(iteration)) / bins AS _width
    FROM _timed GROUP BY _trial
)
SELECT _trial, max(iteration) AS iteration, max(elapsed_s) AS elapsed_s
FROM _timed JOIN _spans USING (_trial)
GROUP BY _trial, ceil((_timed.iteration::DOUBLE - _start) / _width);

CREATE OR REPLACE TEMP MACRO pace(metric := 'reward', points := 25) AS TABLE
WITH _every_trial AS MATERIALIZED (SELECT run, trial, row_number() OVER () AS _trial FROM trials)
SELECT run, trial, lag(iteration) OVER _in_order AS from_iteration, iteration AS to_iteration,
    (elapsed_s - lag(elapsed_s) OVER _in_order) / (to_iteration - from_iteration) AS s_per_iteration
FROM _clock_readings(metric, points, '_every_trial') JOIN _every_trial USING (_trial)
WINDOW _in_order AS (PARTITION BY _trial ORDER BY iteration)
QUALIFY from_iteration IS NOT NULL
ORDER BY ALL;

COMMENT ON MACRO TABLE pace IS 'How fast each trial went, by the times at which it logged a signal or name: run, trial, from_iteration, to_iteration and s_per_iteration, in at most `points` stretches. That includes validation and checkpoints, but not the pause before a restart. A log without times has no rows.';

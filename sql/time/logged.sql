-- needs: _stored trainer_metrics

-- The timers and the reward of each trial, with one value for each iteration and name.
-- Two logs can tell of one iteration: a console log and a metrics file, or the logs before and after a restart. Of a
-- name that both have, the log that was written last counts. The other's timers are then all left out, since timers of
-- two attempts do not add up to a step.
CREATE OR REPLACE TEMP MACRO _logged() AS TABLE
WITH each_log AS (
    SELECT run, trial, iteration, name, source, arg_max_null(value, (wall_time, value)) AS value
    FROM trainer_metrics
    WHERE name LIKE 'timing%' OR name = 'critic/score/mean'
    GROUP BY ALL
),
ranked AS (
    SELECT l.*,
        row_number() OVER (PARTITION BY run, trial, iteration, name ORDER BY modified DESC, source_id DESC) AS place
    FROM each_log AS l JOIN _stored('sources') USING (run, source)
)
SELECT run, trial, iteration, name, value, source
FROM ranked
QUALIFY max(place) OVER (PARTITION BY run, trial, iteration, source, name LIKE 'timing%') = 1;

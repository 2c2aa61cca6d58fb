-- needs: _examined tasks timings task_time stragglers

-- Tasks that only some steps have, and that are no part of training.
CREATE OR REPLACE TEMP MACRO _is_aside(task) AS task IN ('testing', 'save_checkpoint', 'control_profiler');

-- The wall seconds of each task in each iteration. A profiler slows what it traces, so traces and a log are never
-- mixed: whichever has more iterations counts.
CREATE OR REPLACE TEMP MACRO _task_seconds() AS TABLE
WITH _timed AS MATERIALIZED (
    SELECT _trial, basis, iteration, task, wall_s
    FROM task_time(['run', 'trial', 'iteration', 'task'], 'timings') AS t
    JOIN _examined AS e ON e.run = t.run AND e.trial IS NOT DISTINCT FROM t.trial
    WHERE attributed AND iteration IS NOT NULL AND wall_s > 0 AND NOT _is_aside(task)
),
_bases AS (
    SELECT _trial, basis FROM _timed GROUP BY _trial, basis
    QUALIFY row_number() OVER (PARTITION BY _trial ORDER BY count(DISTINCT iteration) DESC, basis) = 1
)
SELECT _trial, iteration, task, wall_s FROM _timed SEMI JOIN _bases USING (_trial, basis);

-- The slowest process of each task in each iteration. `iteration_s` adds up the longest process of all its tasks.
CREATE OR REPLACE TEMP MACRO _rounds_of_tasks() AS TABLE
WITH _training AS MATERIALIZED (
    SELECT t.*, _trial
    FROM tasks AS t JOIN _examined AS e ON e.run = t.run AND e.trial IS NOT DISTINCT FROM t.trial
    WHERE iteration IS NOT NULL AND NOT _is_aside(task)
),
_of_processes AS (
    SELECT _trial, iteration, task, role, sum(end_ns - start_ns) / 1e9 AS seconds FROM _training
    GROUP BY _trial, iteration, task, role, rank, host, pid
),
_of_tasks AS (
    SELECT _trial, iteration, task, min(role) AS role,
        sum(max(seconds)) OVER (PARTITION BY _trial, iteration) AS iteration_s
    FROM _of_processes GROUP BY _trial, iteration, task
)
SELECT _trial, task, role, iteration, iteration_s, ranks, excess_s, ratio, host,
    -- A rank is the same after a restart, though its pid is not.
    coalesce('Rank ' || rank, 'Process ' || pid) AS slowest
FROM stragglers(['_trial', 'iteration'], '_training') JOIN _of_tasks USING (_trial, iteration, task);

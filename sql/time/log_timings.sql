-- needs: _logged _task_lookup _runs

-- A trainer's timers as tasks, and what they leave of each step. Timers that the config does not know lie inside
-- others, or are not times at all, so they are never added.
CREATE OR REPLACE TEMP MACRO _log_timings() AS TABLE
WITH timers AS MATERIALIZED (
    SELECT run, trial, source, iteration, name, regexp_replace(name, '^(timing_s/|timing/)+', '') AS timer, value
    FROM _logged()
    WHERE regexp_matches(name, '^timing(_s)?/') AND isfinite(value) AND value >= 0
),
stages AS (
    SELECT run, trial, source, iteration, role, task, value AS seconds
    FROM timers JOIN _task_lookup() USING (run, name)
    -- The worker's timer has the task's own name, and lies inside the driver's: generate_sequences inside gen.
    QUALIFY timer <> task OR count(*) OVER (PARTITION BY run, trial, iteration, task) = 1
),
sums AS (
    SELECT run, trial, iteration, sum((seconds * 1e9)::BIGINT) / 1e9 AS staged,
        sum(if(task = 'testing', seconds, 0)) AS testing, sum(if(task = 'control_profiler', seconds, 0)) AS profiling
    FROM stages
    GROUP BY ALL
),
totals AS (
    SELECT run, trial, iteration, min(source) AS source, max(value) AS step FROM timers WHERE timer IN ('step', 'all')
    GROUP BY ALL
),
windows AS (
    SELECT run, trial, source, iteration, step, coalesce(staged, 0) AS known,
        -- verl has timed validation both inside and outside its step. It is inside if the step has room for all stages,
        -- give or take the 0.005 s to which a log rounds. Controlling the profiler is always outside.
        step + 0.005 >= staged - profiling AND testing > 0.005 AS tests_inside_step,
        greatest(known, step + coalesce(profiling + if(tests_inside_step, 0, testing), 0)) AS window_s
    FROM sums FULL JOIN totals USING (run, trial, iteration)
),
timed AS (
    SELECT *, true AS attributed FROM stages
    UNION ALL
    SELECT run, trial, source, iteration, 'unattributed', 'unattributed', window_s - known, false FROM windows
    WHERE step IS NOT NULL
)
SELECT timed.*, hash(run, trial) AS job, window_s, 'log' AS basis, 'log' AS iteration_basis, framework, algorithm, backend
FROM timed JOIN windows USING (run, trial, iteration) JOIN _runs USING (run);

-- needs: _tasks _log_timings _trial_of

-- The runs in which two of a trainer's own logs time one iteration of one trial.
CREATE OR REPLACE TEMP MACRO _runs_timed_twice() AS TABLE
SELECT DISTINCT m.run
FROM _stored('trainer_metrics') AS m JOIN _trial_of USING (source_id)
WHERE name LIKE 'timing%'
GROUP BY m.run, trial, iteration, name
HAVING count(DISTINCT source_id) > 1;

-- How many iterations were counted for the processes that update the actor. If they differ, a capture is missing.
CREATE OR REPLACE TEMP MACRO _iteration_counts() AS TABLE
SELECT run, coalesce(min(counted) FILTER (updates), max(counted)) AS fewest, max(counted) AS most,
    bool_or(unmapped) AS unmapped
FROM (
    SELECT run, job, count(DISTINCT iteration) AS counted, bool_or(task = 'update_actor') AS updates,
        bool_or(iteration IS NULL) AS unmapped
    FROM _tasks
    WHERE iteration_basis IN ('count', 'given')
    GROUP BY run, job, process
)
GROUP BY run, job;

-- The logged tasks that a traced iteration lacks, and their share of its logged time.
CREATE OR REPLACE TEMP MACRO _untraced_timers() AS TABLE
WITH traced AS (SELECT DISTINCT job, iteration, task, true AS is_traced FROM _tasks)
SELECT run, list(DISTINCT task ORDER BY task) FILTER (is_traced IS NULL) AS tasks,
    sum(seconds) FILTER (is_traced IS NULL) / nullif(sum(seconds), 0) AS share
FROM (FROM _log_timings() SEMI JOIN traced USING (job, iteration) WHERE attributed)
LEFT JOIN traced USING (job, iteration, task)
GROUP BY run;

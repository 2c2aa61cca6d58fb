-- needs: _tasks _log_timings _uncovered

CREATE OR REPLACE TEMP MACRO _timings() AS TABLE
WITH traced AS MATERIALIZED (FROM _tasks),
-- A capture is divided where each iteration's first task starts. A share is a share of these windows.
starts AS (
    SELECT capture, iteration, min(start_ns) AS first_ns, max(end_ns) AS last_ns,
        min(iteration_basis) AS iteration_basis
    FROM traced
    GROUP BY ALL
),
windows AS MATERIALIZED (
    SELECT
        run, trial, job, source, host, pid, rank, process, capture, framework, algorithm, backend, iteration_basis,
        process IN (FROM _drivers) AS is_driver,
        if(first_ns IS NULL, c.iteration, s.iteration) AS iteration,
        if(row_number() OVER in_time = 1, least(start_ns, first_ns), first_ns) AS window_start_ns,
        greatest(last_ns, coalesce(lead(first_ns) OVER in_time, end_ns)) AS window_end_ns
    FROM _captures AS c LEFT JOIN starts AS s USING (capture) JOIN _runs USING (run)
    WHERE start_ns IS NOT NULL
    WINDOW in_time AS (PARTITION BY capture ORDER BY first_ns, s.iteration)
),
_frames AS (
    SELECT hash(capture, iteration) AS _key, window_start_ns AS start_ns, window_end_ns AS end_ns, true AS _is_frame
    FROM windows
    UNION ALL
    SELECT hash(w.capture, w.iteration), start_ns, end_ns, false
    FROM traced AS t
    JOIN windows AS w ON w.capture = t.capture AND start_ns < window_end_ns AND window_start_ns < end_ns
),
pieces AS (
    SELECT hash(capture, iteration) AS _key, start_ns, end_ns, role, task, true AS attributed, span, outermost
    FROM traced
    UNION ALL BY NAME
    SELECT *, 'unattributed' AS role, 'unattributed' AS task, false AS attributed FROM _uncovered('_frames')
)
SELECT w.* EXCLUDE (capture), p.* EXCLUDE (_key), (end_ns - start_ns) / 1e9 AS seconds, attributed AS is_span,
    'trace' AS basis
FROM pieces AS p JOIN windows AS w ON p._key = hash(w.capture, w.iteration)
UNION ALL BY NAME
SELECT *, attributed AS is_span FROM _log_timings() ANTI JOIN traced USING (job, iteration);

CREATE OR REPLACE TEMP VIEW timings AS
SELECT run, source, host, pid, rank, iteration, role, task, framework, algorithm, backend, basis, attributed,
    start_ns, end_ns, seconds, iteration_basis, is_span, is_driver, process, window_start_ns, window_end_ns, window_s,
    trial
FROM _timings();

COMMENT ON VIEW timings IS 'What task_time adds up: task spans, the gaps between them, and the log timers of iterations that have no traced task. Rows can overlap, so filter them, and leave the adding to task_time.';
COMMENT ON COLUMN timings.run IS 'The run.';
COMMENT ON COLUMN timings.source IS 'The trace or log.';
COMMENT ON COLUMN timings.host IS 'As in spans. NULL for a log.';
COMMENT ON COLUMN timings.pid IS 'As in spans. NULL for a log.';
COMMENT ON COLUMN timings.rank IS 'As in spans. NULL for a log.';
COMMENT ON COLUMN timings.iteration IS 'As in tasks. NULL for a capture without tasks.';
COMMENT ON COLUMN timings.role IS 'The role, or unattributed.';
COMMENT ON COLUMN timings.task IS 'The task, or unattributed.';
COMMENT ON COLUMN timings.framework IS 'As in runs.';
COMMENT ON COLUMN timings.algorithm IS 'As in runs.';
COMMENT ON COLUMN timings.backend IS 'As in runs.';
COMMENT ON COLUMN timings.basis IS 'trace or log.';
COMMENT ON COLUMN timings.attributed IS 'False for observed time that is in no task.';
COMMENT ON COLUMN timings.start_ns IS 'Its start, in nanoseconds. NULL for a log.';
COMMENT ON COLUMN timings.end_ns IS 'Its end, in nanoseconds. NULL for a log.';
COMMENT ON COLUMN timings.seconds IS 'Its duration.';
COMMENT ON COLUMN timings.iteration_basis IS 'As in tasks, or log.';
COMMENT ON COLUMN timings.is_span IS 'It is a span or a timer, rather than a gap.';
COMMENT ON COLUMN timings.is_driver IS 'As in tasks. NULL for a log.';
COMMENT ON COLUMN timings.process IS 'A number for the process. NULL for a log.';
COMMENT ON COLUMN timings.window_start_ns IS 'The start of its iteration in its capture. NULL for a log.';
COMMENT ON COLUMN timings.window_end_ns IS 'The end of its iteration in its capture. NULL for a log.';
COMMENT ON COLUMN timings.window_s IS 'The seconds of its whole iteration. NULL for a trace.';
COMMENT ON COLUMN timings.trial IS 'As in tasks.';

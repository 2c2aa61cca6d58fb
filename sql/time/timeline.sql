-- needs: _micro_batches

CREATE OR REPLACE TEMP VIEW timeline AS
WITH labels AS (
    SELECT process, concat_ws(' ',
        coalesce('rank ' || rank, 'process'),
        -- Host and pid are added where the rank alone does not tell the process.
        CASE WHEN rank IS NULL OR count(*) OVER (PARTITION BY run, rank) > 1
            THEN '(' || concat_ws(':', host, pid) || ')' END
    ) AS label
    FROM (SELECT DISTINCT process, run, rank, host, pid FROM _captures)
)
SELECT run, label AS process, rank, iteration, role, task, kind, start_ns, end_ns, trial
FROM (
    SELECT *, 'task' AS kind FROM _tasks
    UNION ALL BY NAME
    SELECT *, coalesce(micro_batch_type, 'micro-batch') AS kind FROM _micro_batches
)
JOIN labels USING (process);

COMMENT ON VIEW timeline IS 'One row per task and per micro-batch: the bars that an exported trace has.';
COMMENT ON COLUMN timeline.run IS 'The run.';
COMMENT ON COLUMN timeline.process IS 'A label: the rank, with host and pid where that is not enough.';
COMMENT ON COLUMN timeline.rank IS 'As in tasks.';
COMMENT ON COLUMN timeline.iteration IS 'As in tasks.';
COMMENT ON COLUMN timeline.role IS 'As in tasks.';
COMMENT ON COLUMN timeline.task IS 'As in tasks.';
COMMENT ON COLUMN timeline.kind IS 'task, FP, BP, or micro-batch where the type is unknown.';
COMMENT ON COLUMN timeline.start_ns IS 'Its start, in nanoseconds.';
COMMENT ON COLUMN timeline.end_ns IS 'Its end, in nanoseconds.';
COMMENT ON COLUMN timeline.trial IS 'As in tasks.';

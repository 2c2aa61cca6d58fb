-- needs: _tasks _pass_marks _megatron_passes _fsdp_passes

-- The passes of each task span, and the Megatron BP ranges that are in none.
CREATE OR REPLACE TEMP VIEW _passes AS
WITH _marks AS MATERIALIZED (SELECT span, backend, mark, start_ns, end_ns FROM _pass_marks),
by_backend AS MATERIALIZED (FROM _megatron_passes('_marks') UNION ALL FROM _fsdp_passes('_marks'))
SELECT *, micro_batch_type IS NULL AS is_stray FROM by_backend
UNION ALL
SELECT span, NULL, start_ns, end_ns, false
FROM _marks ANTI JOIN (FROM by_backend WHERE micro_batch_type IS NOT NULL) USING (span)
WHERE mark = 'verl';

CREATE OR REPLACE TEMP VIEW _micro_batches AS
SELECT t.* REPLACE (f.start_ns AS start_ns, f.end_ns AS end_ns), micro_batch_type
FROM _passes AS f JOIN _tasks AS t USING (span)
WHERE NOT is_stray
-- Where one task lies inside another, a pass belongs to the inner one.
QUALIFY rank()
    OVER (PARTITION BY capture, f.start_ns, f.end_ns, micro_batch_type ORDER BY t.end_ns - t.start_ns, span) = 1;

CREATE OR REPLACE TEMP VIEW micro_batches AS
SELECT run, rank, iteration, role, task, micro_batch_type, start_ns, end_ns, source, host, pid, framework, algorithm,
    backend, trial
FROM _micro_batches;

CREATE OR REPLACE TEMP VIEW stray_backward_ranges AS
SELECT run, rank, iteration, task, count(*) AS ranges
FROM _passes JOIN _tasks USING (span)
WHERE is_stray
GROUP BY ALL;

COMMENT ON VIEW micro_batches IS 'One row per forward or backward pass, found by the rule of the run''s backend.';
COMMENT ON COLUMN micro_batches.run IS 'The run.';
COMMENT ON COLUMN micro_batches.rank IS 'As in tasks.';
COMMENT ON COLUMN micro_batches.iteration IS 'As in tasks.';
COMMENT ON COLUMN micro_batches.role IS 'As in tasks.';
COMMENT ON COLUMN micro_batches.task IS 'The task that it lies inside.';
COMMENT ON COLUMN micro_batches.micro_batch_type IS 'FP or BP. NULL for verl''s micro_batch<i> ranges, which cover both.';
COMMENT ON COLUMN micro_batches.start_ns IS 'Its start, in nanoseconds.';
COMMENT ON COLUMN micro_batches.end_ns IS 'Its end, in nanoseconds.';
COMMENT ON COLUMN micro_batches.source IS 'As in spans.';
COMMENT ON COLUMN micro_batches.host IS 'As in spans.';
COMMENT ON COLUMN micro_batches.pid IS 'As in spans.';
COMMENT ON COLUMN micro_batches.framework IS 'As in runs.';
COMMENT ON COLUMN micro_batches.algorithm IS 'As in runs.';
COMMENT ON COLUMN micro_batches.backend IS 'As in runs.';
COMMENT ON COLUMN micro_batches.trial IS 'As in tasks.';
COMMENT ON VIEW stray_backward_ranges IS 'Megatron BP ranges that are in no pass: they come before any forward, or after every forward has had its share.';
COMMENT ON COLUMN stray_backward_ranges.run IS 'The run.';
COMMENT ON COLUMN stray_backward_ranges.rank IS 'As in tasks.';
COMMENT ON COLUMN stray_backward_ranges.iteration IS 'As in tasks.';
COMMENT ON COLUMN stray_backward_ranges.task IS 'The task that they lie inside.';
COMMENT ON COLUMN stray_backward_ranges.ranges IS 'How many there are.';

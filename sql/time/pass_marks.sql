-- needs: _task_spans _runs _micro_batch_lookup

-- The ranges that can mark a pass, each with the task span that it lies wholly inside, on any thread. Joining within a
-- capture keeps the work linear in the number of ranks.
CREATE OR REPLACE TEMP VIEW _pass_marks AS
WITH candidates AS (
    SELECT hash(source_id, pid) AS capture, name, start_ns, end_ns,
        CASE
            WHEN name LIKE 'autograd::engine%' THEN 'autograd'
            WHEN name = 'FullyShardedDataParallel.forward' THEN 'fsdp1_forward'
            WHEN name = 'FSDP::root_pre_forward' THEN 'fsdp2_start'
            WHEN name LIKE 'FSDP::post_forward%' THEN 'fsdp2_end'
            WHEN regexp_full_match(name, 'micro_batch_?\d+') THEN 'verl'
        END AS mark
    FROM _stored('spans')
    WHERE mark IS NOT NULL OR name IN (SELECT micro_batch FROM _run_micro_batches)
)
SELECT t.span, r.backend, c.name, c.start_ns, c.end_ns,
    if(r.backend = 'Megatron', coalesce(m.micro_batch_type, mark), mark) AS mark
FROM candidates AS c
JOIN _task_spans AS t ON t.capture = c.capture AND t.start_ns <= c.start_ns AND c.end_ns <= t.end_ns AND t.outermost
JOIN _runs AS r USING (run)
LEFT JOIN _micro_batch_lookup() AS m ON m.run = t.run AND m.name = t.name AND m.micro_batch = c.name;

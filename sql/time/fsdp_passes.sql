-- A forward pass is an outermost FSDP1 forward, or runs from FSDP2's root_pre_forward to its last post_forward before
-- any backward operator. The backward pass covers the autograd operators up to the next forward.
-- tbl has the columns of _pass_marks.
CREATE OR REPLACE TEMP MACRO _fsdp_passes(tbl) AS TABLE
WITH marks AS (
    SELECT span, mark, start_ns, end_ns, row_number() OVER in_order AS position,
        -- A forward inside an autograd operator is recomputation, and one inside a forward is a wrapped module's.
        mark = 'autograd' OR coalesce(end_ns > max(end_ns) FILTER (mark IN ('autograd', 'fsdp1_forward'))
            OVER (in_order ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), true) AS counts
    FROM query_table(tbl)
    WHERE backend = 'fsdp' AND mark <> 'verl'
    WINDOW in_order AS (PARTITION BY span ORDER BY start_ns, end_ns DESC, mark)
),
numbered AS (
    SELECT *, sum((mark IN ('fsdp1_forward', 'fsdp2_start'))::INTEGER) OVER (PARTITION BY span ORDER BY position)
        AS pass
    FROM marks
    WHERE counts
),
phased AS (
    SELECT *, bool_or(mark = 'autograd') OVER (PARTITION BY span, pass ORDER BY position) AS after_backward
    FROM numbered
)
SELECT span, if(mark = 'autograd', 'BP', 'FP') AS micro_batch_type, min(start_ns) AS start_ns, max(end_ns) AS end_ns
FROM phased
WHERE pass > 0 AND (mark = 'autograd' OR NOT after_backward)
GROUP BY span, pass, micro_batch_type;

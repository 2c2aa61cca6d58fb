-- Each outermost FP range is a forward pass, and the BP ranges inside it are its layers. The k-th backward pass takes
-- as many of the BP ranges outside forwards as the k-th forward had layers, which holds under 1F1B too.
-- A BP range that no pass takes is returned with a NULL type. tbl has the columns of _pass_marks.
CREATE OR REPLACE TEMP MACRO _megatron_passes(tbl) AS TABLE
WITH ordered AS (
    SELECT span, mark, start_ns, end_ns, row_number() OVER in_order AS position,
        coalesce(end_ns <= max(end_ns) FILTER (mark = 'FP')
            OVER (in_order ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), false)
            AS in_forward
    FROM query_table(tbl)
    WHERE mark IN ('FP', 'BP')
    WINDOW in_order AS (PARTITION BY span ORDER BY start_ns, end_ns DESC, mark DESC)
),
ranges AS (
    SELECT *, sum((mark = 'FP' AND NOT in_forward)::INTEGER) OVER (PARTITION BY span ORDER BY position) AS forward
    FROM ordered
),
forwards AS (
    SELECT span, forward, min(start_ns) AS start_ns, max(end_ns) AS end_ns,
        greatest(1, count(*) FILTER (mark = 'BP')) AS layers,
        sum(layers) OVER (PARTITION BY span ORDER BY forward) AS last_taken
    FROM ranges
    WHERE mark = 'FP' OR in_forward
    GROUP BY span, forward
),
backward_work AS (
    SELECT span, start_ns, end_ns, position,
        CASE WHEN forward > 0 THEN row_number() OVER (PARTITION BY span, forward > 0 ORDER BY position) END AS turn
    FROM ranges
    WHERE mark = 'BP' AND NOT in_forward
)
SELECT span, 'FP' AS micro_batch_type, start_ns, end_ns FROM forwards
UNION ALL
SELECT b.span, if(f.forward IS NULL, NULL, 'BP'), min(b.start_ns), max(b.end_ns)
FROM backward_work AS b ASOF LEFT JOIN forwards AS f ON f.span = b.span AND b.turn <= f.last_taken
GROUP BY b.span, f.forward, if(f.forward IS NULL, position, NULL);

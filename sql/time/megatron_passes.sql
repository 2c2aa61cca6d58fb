-- Each outermost FP range is a forward pass, and the BP ranges inside it are its layers. The k-th backward pass takes
-- as many of the BP ranges outside forwards as the k-th forward had layers, which holds under 1F1B too.
-- A BP range that no pass takes is returned with a NULL type. tbl has the columns of _pass_marks.
CREATE OR REPLACE TEMP MACRO _megatron_passes(tbl) AS TABLE
WITH outermost AS (
    SELECT span, start_ns, end_ns
    FROM query_table(tbl)
    WHERE mark = 'FP'
    QUALIFY coalesce(end_ns > max(end_ns) OVER (
        PARTITION BY span ORDER BY start_ns, end_ns DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ), true)
),
forwards AS MATERIALIZED (SELECT *, row_number() OVER (PARTITION BY span ORDER BY start_ns) AS forward FROM outermost),
-- Each BP range, with the forward that began last before it or with it.
ranges AS MATERIALIZED (
    SELECT b.span, b.start_ns, b.end_ns, forward, coalesce(b.end_ns <= f.end_ns, false) AS in_forward,
        coalesce(forward > 1 OR f.start_ns < b.start_ns, false) AS follows_forward
    FROM query_table(tbl) AS b ASOF LEFT JOIN forwards AS f ON f.span = b.span AND f.start_ns <= b.start_ns
    WHERE mark = 'BP'
),
shares AS (
    SELECT span, forward, coalesce(inside, 1) AS layers,
        sum(layers) OVER (PARTITION BY span ORDER BY forward)::BIGINT AS last_turn
    FROM forwards
    LEFT JOIN (SELECT span, forward, count(*) AS inside FROM ranges WHERE in_forward GROUP BY ALL) USING (span, forward)
),
turns AS (SELECT span, forward, unnest(generate_series(last_turn - layers + 1, last_turn)) AS turn FROM shares),
backward_work AS (
    SELECT span, start_ns, end_ns, row_number() OVER (PARTITION BY span ORDER BY start_ns, end_ns DESC) AS turn
    FROM ranges
    WHERE follows_forward AND NOT in_forward
)
SELECT span, 'FP' AS micro_batch_type, start_ns, end_ns FROM forwards
UNION ALL
SELECT span, if(forward IS NULL, NULL, 'BP'), min(start_ns), max(end_ns)
FROM backward_work LEFT JOIN turns USING (span, turn)
GROUP BY span, forward, if(forward IS NULL, turn, NULL)
UNION ALL
SELECT span, NULL, start_ns, end_ns FROM ranges WHERE NOT follows_forward AND NOT in_forward;

-- needs: _captures _task_lookup

-- Every span that a run's config knows, and every capture that only its folder names.
CREATE OR REPLACE TEMP VIEW _task_spans AS
WITH ranges AS (
    SELECT hash(source_id, pid) AS capture, s.name, start_ns, end_ns, tid, role, task
    FROM _stored('spans') AS s JOIN _task_lookup() USING (run, name)
),
whole_captures AS (
    SELECT capture, name, start_ns, end_ns, role, task
    FROM _captures JOIN _task_lookup() USING (run, name) ANTI JOIN ranges USING (capture)
    WHERE start_ns IS NOT NULL
),
placed AS (
    SELECT c.* EXCLUDE (name, start_ns, end_ns), c.name AS capture_name, c.start_ns AS capture_start_ns,
        s.* EXCLUDE (capture),
        row_number() OVER in_order AS position,
        coalesce(s.end_ns > max(s.end_ns) OVER (in_order ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), true)
            AS outermost
    FROM (FROM ranges UNION ALL BY NAME FROM whole_captures) AS s JOIN _captures AS c USING (capture)
    WINDOW in_order AS (PARTITION BY capture, task ORDER BY s.start_ns, s.end_ns DESC, s.name, tid)
)
SELECT * EXCLUDE (position), hash(capture, task, position) AS span
FROM placed
-- MindSpeed-RL wraps one task in ranges of several names. Only the outer name counts.
QUALIFY name = last_value(CASE WHEN outermost THEN name END IGNORE NULLS)
    OVER (PARTITION BY capture, task ORDER BY position);

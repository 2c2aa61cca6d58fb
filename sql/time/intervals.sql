-- The union of intervals. tbl has _key, start_ns and end_ns; the result has the same, without overlaps within a key.
CREATE OR REPLACE TEMP MACRO _merged(tbl) AS TABLE
WITH _reach AS (
    SELECT _key, start_ns, end_ns,
        max(end_ns) OVER (
            PARTITION BY _key ORDER BY start_ns, end_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS _reached
    FROM query_table(tbl)
),
_islands AS (
    SELECT *, sum(coalesce(start_ns > _reached, true)::INTEGER) OVER (PARTITION BY _key ORDER BY start_ns) AS _island
    FROM _reach
)
SELECT _key, min(start_ns) AS start_ns, max(end_ns) AS end_ns FROM _islands GROUP BY _key, _island;

-- What intervals leave uncovered of their frames. tbl has _key, start_ns, end_ns and _is_frame, with one frame per key.
CREATE OR REPLACE TEMP MACRO _uncovered(tbl) AS TABLE
-- The level is -1 inside a frame, and one more inside each interval, so it is below 0 just where nothing covers.
WITH _edges AS (
    SELECT _key, unnest([start_ns, end_ns]) AS _at, unnest(if(_is_frame, [-1, 1], [1, -1])) AS _change
    FROM query_table(tbl)
),
_levels AS (
    SELECT _key, _at AS start_ns, lead(_at) OVER _in_time AS end_ns, sum(sum(_change)) OVER _in_time AS _level
    FROM _edges
    GROUP BY _key, _at
    WINDOW _in_time AS (PARTITION BY _key ORDER BY _at)
)
SELECT _key, start_ns, end_ns FROM _levels WHERE _level < 0;

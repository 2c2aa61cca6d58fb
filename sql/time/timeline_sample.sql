-- A bounded part of one run's timeline: `iterations` of them, evenly spread, which share `bars`, with at most `each` in
-- one. Tasks come before passes, and a process has all of either or none, so that no gap is an artefact.
-- A process and kind that is left out keeps one row, without times.
CREATE OR REPLACE TEMP MACRO _timeline_sample(iterations, bars, "each", tbl) AS TABLE
WITH _bars AS MATERIALIZED (SELECT *, kind <> 'task' AS is_pass FROM query_table(tbl)),
_numbered AS (
    SELECT iteration, min(start_ns) AS _origin, row_number() OVER (ORDER BY iteration) - 1 AS _n,
        count(*) OVER () AS traced
    FROM _bars
    GROUP BY iteration
),
_chosen AS (FROM _numbered WHERE _n IN [i * (traced - 1) // greatest(iterations - 1, 1) FOR i IN range(iterations)]),
_lanes AS (
    SELECT iteration, process, rank, is_pass, _origin, traced,
        sum(count(*)) OVER (PARTITION BY iteration ORDER BY is_pass, rank, process)
            <= least("each", bars // least(traced, iterations)) AS _fits
    FROM (SELECT b.*, _origin, traced FROM _bars AS b JOIN _chosen AS c ON b.iteration IS NOT DISTINCT FROM c.iteration)
    GROUP BY iteration, process, rank, is_pass, _origin, traced
)
SELECT l.iteration, l.process, l.is_pass, role, task, kind, start_ns - _origin AS offset_ns,
    end_ns - start_ns AS duration_ns, traced
FROM _lanes AS l
LEFT JOIN _bars AS b
    ON b.iteration IS NOT DISTINCT FROM l.iteration AND b.process = if(_fits, l.process, NULL) AND b.is_pass = l.is_pass
ORDER BY l.iteration, l.rank, l.process, l.is_pass, offset_ns, duration_ns DESC, task, kind;

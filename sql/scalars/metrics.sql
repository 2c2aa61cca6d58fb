-- needs: trainer_metrics _signal_choices

-- The rows of tbl whose name, or the signal that it stands for, fits a pattern.
CREATE OR REPLACE TEMP MACRO _named_like(pattern, tbl) AS TABLE
FROM query_table(tbl)
WHERE pattern = '*' OR name = pattern OR name GLOB pattern OR name IN (SELECT name FROM _signal_choices WHERE signal = pattern);

CREATE OR REPLACE TEMP MACRO metrics(pattern := '*', "by" := [], tbl := 'trainer_metrics') AS TABLE
WITH _sums AS (
    SELECT COLUMNS(['run', 'trial', 'name'] || "by"), count(*) AS _points, min(iteration) AS _from, max(iteration) AS _to,
        -- Of several values at one iteration, time tells which came first, where the log has it.
        arg_min_null(value, (iteration, wall_time, value)) AS _first,
        arg_max_null(value, (iteration, wall_time, value)) AS _last,
        min(if(isnan(value), NULL, value)) AS _min, max(if(isnan(value), NULL, value)) AS _max,
        count(*) - count(if(isfinite(value), 1, NULL)) AS _unsound
    FROM _named_like(pattern, tbl)
    GROUP BY ALL
),
_signals AS (
    SELECT run, trial, name, string_agg(signal, ', ' ORDER BY signal) AS _signal FROM _signal_choices GROUP BY ALL
)
SELECT run, trial, name, * EXCLUDE (run, trial, name, _points, _from, _to, _first, _last, _min, _max, _unsound, _signal),
    _points AS points, _from AS first_iteration, _to AS last_iteration, _first AS "first", _last AS "last",
    _min AS "min", _max AS "max", _unsound AS non_finite, _signal AS signal
FROM _sums LEFT JOIN _signals USING (run, trial, name)
ORDER BY ALL;

-- For a sparkline: each series' means in at most `bins` stretches of its iterations, in order.
CREATE OR REPLACE TEMP MACRO _trends(pattern, bins, tbl) AS TABLE
WITH _rows AS NOT MATERIALIZED (SELECT run, trial, name, iteration, value FROM _named_like(pattern, tbl)),
_ends AS (SELECT run, trial, name, min(iteration) AS _from, max(iteration) AS _to FROM _rows GROUP BY ALL),
_means AS (
    SELECT run, trial, name, floor((iteration - _from) / (_to - _from + 1) * bins) AS _bin, favg(value) AS _mean
    FROM _rows JOIN _ends USING (run, trial, name)
    GROUP BY ALL
)
SELECT run, trial, name, list(_mean ORDER BY _bin) AS trend FROM _means GROUP BY ALL;

COMMENT ON MACRO TABLE metrics IS 'One row per trial and logged name that fits the glob pattern, or stands for the signal of that name: points, first_iteration, last_iteration, and the first, last, min and max value. min and max pass over NaN; non_finite counts the values that are NaN, infinite or NULL. signal is the signal that the name stands for, or NULL. tbl names a view or CTE of trainer_metrics.';

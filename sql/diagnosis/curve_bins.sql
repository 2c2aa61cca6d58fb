-- needs: _examined _values_of

-- A signal of each examined trial in at most `bins` stretches of equal width. A trial with no more values than that
-- keeps each iteration apart. `iteration` is the first of a stretch, and `first_bad` its first that has no finite value.
CREATE OR REPLACE TEMP MACRO _curve_bins(metric, bins) AS TABLE
WITH _points AS MATERIALIZED (
    SELECT _trial, iteration, if(isfinite(value), value, NULL) AS value, elapsed_s FROM _values_of(metric, '_examined')
),
_spans AS (
    SELECT _trial, min(iteration) AS _start,
        if(count(*) <= bins, 1, (max(iteration)::DOUBLE - min(iteration) + 1) / bins) AS _width
    FROM _points GROUP BY _trial
)
SELECT _trial, min(iteration) AS iteration, max(iteration) AS last_iteration, count(value) AS points,
    -- A sum of sorted values does not depend on the order in which threads deliver them.
    list_sort(list(value) FILTER (value IS NOT NULL)) AS _sorted,
    list_sum([each / points FOR each IN _sorted]) AS mean, _sorted[(points + 1) // 2] AS median, _sorted[-1] AS peak,
    count(*) - points AS bad, min(if(value IS NULL, iteration, NULL)) AS first_bad, max(elapsed_s) AS elapsed_s
FROM _points JOIN _spans USING (_trial)
GROUP BY _trial, floor((iteration::DOUBLE - _start) / _width);

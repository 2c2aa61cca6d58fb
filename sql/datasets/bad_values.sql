-- needs: _inspected

CREATE OR REPLACE TEMP VIEW _bad_values AS
WITH _rows AS (SELECT *, hash(_cohort, layout) AS _alike FROM _inspected WHERE layout IS NOT NULL),
_sizes AS (SELECT _alike, count(*) AS _stretches, count(DISTINCT episode_id) AS _episodes FROM _rows GROUP BY _alike),
-- An element that is NaN on every step of every episode is a column that nobody filled.
_unfilled AS (
    SELECT _alike, list(_element) AS _elements
    FROM (
        SELECT _alike, _element, count(*) AS _times
        FROM (SELECT _alike, unnest(blank_elements) AS _element FROM _rows) GROUP BY ALL
    )
    JOIN _sizes USING (_alike) WHERE _times = _stretches GROUP BY _alike
),
_with_own_blanks AS (
    SELECT *, len(blank_elements) > coalesce(len(_elements), 0) AS _has_blanks
    FROM _rows LEFT JOIN _unfilled USING (_alike) WHERE bad_steps > 0 OR _has_blanks
),
_bad AS (
    SELECT run, trial, episode_id, iteration, _alike, length, first_step,
        sum(if(_has_blanks, steps, bad_steps))::BIGINT AS steps,
        min(if(_has_blanks, first_blank_step, first_bad_step)) AS step,
        list_sort(list_distinct(flatten(list(list_concat(bad_arrays, [
            regexp_replace(each, '\[\d+\]$', '') FOR each IN if(_has_blanks, blank_elements, [])
            IF NOT coalesce(list_contains(_elements, each), false)
        ]))))) AS arrays
    FROM _with_own_blanks GROUP BY run, trial, episode_id, iteration, _alike, length, first_step
)
-- Some writers pad the first or the last step of every episode with NaN.
SELECT run, trial, episode_id, iteration, step, steps, arrays,
    _episodes < 3 OR _episodes > greatest(
        count(*) FILTER (steps = 1 AND step = first_step) OVER (PARTITION BY _alike),
        count(*) FILTER (steps = 1 AND step = first_step + length - 1) OVER (PARTITION BY _alike)
    ) AS is_problem
FROM _bad JOIN _sizes USING (_alike);

-- needs: _keys _trial_scores trials

-- What a gate needs of each trial's values in tbl, in each group. _mean is the value that a sweep gives the trial, over
-- the last `share` of its iterations. _highest has minus its iteration, so that the first of equal values is taken.
CREATE OR REPLACE TEMP MACRO _trial_samples("by", share, tbl) AS TABLE
WITH _rows AS MATERIALIZED (
    SELECT COLUMNS(_keys("by")), run, trial, hash(run, trial, *COLUMNS(_keys("by"))) AS _trial, iteration, value
    FROM (SELECT true AS _all, * FROM query_table(tbl))
),
_extremes AS MATERIALIZED (
    SELECT COLUMNS(_keys("by")), run, trial, _trial, 0 AS _group, min(iteration) AS _first, max(iteration) AS _reached,
        min((value, iteration)) FILTER (NOT isnan(value)) AS _lowest,
        max((value, -iteration)) FILTER (NOT isnan(value)) AS _highest,
        min(iteration) FILTER (isnan(value)) AS _first_nan, min(iteration) FILTER (value IS NULL) AS _first_null
    FROM _rows
    GROUP BY ALL
),
_means AS (SELECT _trial, _value AS _mean FROM _trial_scores([], share, NULL, NULL, false, '_extremes', '_rows'))
SELECT * EXCLUDE (_all, _trial, _group) FROM _extremes LEFT JOIN _means USING (_trial) ORDER BY run, trial;

-- Each trial as it would appear among logged values at these iterations, whether or not it got there. A condition that
-- selects such a row is meant to cover that trial.
CREATE OR REPLACE TEMP MACRO _trials_at(iterations) AS TABLE
SELECT run, trial, unnest(iterations) AS iteration, NULL::DOUBLE AS value, NULL::DOUBLE AS elapsed_s,
    NULL::VARCHAR AS name
FROM trials;

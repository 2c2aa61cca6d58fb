-- needs: _responses _keyed

CREATE OR REPLACE TEMP MACRO lengths(
    "by" := ['iteration'], success_threshold := NULL, tbl := '_responses'
) AS TABLE
WITH _lengths AS (
    SELECT COLUMNS(_keys("by")), solved(total_reward, success, success_threshold) AS _solved, length_unit AS _unit,
        count(*) AS _n, count(success) AS _flagged, sum(length) AS _sum, quantile_cont(length, [0.1, 0.5, 0.9]) AS _q,
        max(length) AS _max
    FROM _keyed(tbl, "by")
    WHERE length IS NOT NULL
    GROUP BY ALL
),
_report AS (
    SELECT COLUMNS(_keys("by")), if(_solved, 'right', 'wrong') AS answer, _unit AS length_unit, _n AS responses,
        _sum / _n AS mean,
        _q[1] AS p10, _q[2] AS p50, _q[3] AS p90, _max AS max,
        _success_basis(_flagged, _n, success_threshold) AS success_basis
    FROM _lengths
)
SELECT * EXCLUDE (_all) FROM _report ORDER BY ALL;

COMMENT ON MACRO TABLE lengths IS 'The lengths of right and wrong answers: answer, length_unit, responses, mean, p10, p50, p90 (interpolated), max and success_basis. tbl defaults to responses().';

-- needs: _keyed _sum succeeded

CREATE OR REPLACE TEMP MACRO evaluate("by" := [], success_threshold := NULL, tbl := 'episodes') AS TABLE
WITH _rows AS (
    SELECT
        COLUMNS(_keys("by")), length AS _length, length_unit AS _unit, total_reward AS _return,
        terminated AS _terminated, truncated AS _truncated, done AS _done,
        CASE WHEN isfinite(total_reward) THEN total_reward END AS _reward,
        succeeded(total_reward, success, success_threshold) AS _success,
        _hashed(length_unit) AS _unit_hash
    FROM (SELECT true AS _all, * FROM query_table(tbl))
),
_sums AS (
    SELECT
        -- The keys alone. With none, nothing is grouped, which is faster and gives a row also for no episodes.
        * EXCLUDE (_all, _length, _unit, _return, _terminated, _truncated, _done, _reward, _success, _unit_hash),
        count(*) AS _n,
        sum(_length)::BIGINT AS _steps, count(_length) AS _lengths,
        any_value(_unit) AS _a_unit, bit_and(_unit_hash) <> bit_or(_unit_hash) AS _mixed,
        count(_return) AS _returns, count(_reward) AS _finite,
        _sum(_reward) AS _total, max(_reward) AS _best, min(_reward) AS _worst, median(_reward) AS _median,
        list(_reward) AS _rewards,
        sum(_terminated)::BIGINT AS _terminations, count(_terminated) AS _terminated_known,
        sum(_truncated)::BIGINT AS _truncations, count(_truncated) AS _truncated_known,
        sum(_done)::BIGINT AS _endings, count(_done) AS _done_known,
        sum(_success)::BIGINT AS _successes, count(_success) AS _success_known
    FROM _rows
    GROUP BY ALL
),
_groups AS (
    SELECT true AS _all, *, _n = 0 AS _empty,
        CASE WHEN _best = _worst THEN _best ELSE _total / _finite END AS _mean, _zoom(_best - _worst) AS _zoom
    FROM _sums
),
_report AS (
    SELECT
        COLUMNS(_keys("by")),
        _n AS episodes,
        CASE WHEN _empty THEN 0 WHEN _mixed THEN NULL ELSE _steps END AS total_steps,
        CASE WHEN _empty THEN 0 ELSE _total END AS total_reward,
        CASE WHEN _empty THEN 0 ELSE _mean END AS mean_reward,
        CASE WHEN _empty THEN 0 ELSE _best END AS best_reward,
        CASE WHEN _empty THEN 0 ELSE _worst END AS worst_reward,
        CASE WHEN _empty THEN 0 ELSE _terminations END AS terminated,
        CASE WHEN _empty THEN 0 ELSE _truncations END AS truncated,
        CASE WHEN _best = _worst THEN 0 WHEN isfinite(_mean) THEN _std(_rewards, _finite, _mean, _zoom) END
            AS std_reward,
        _median AS median_reward,
        CASE WHEN _empty THEN 0 ELSE _done_known - _endings END AS unfinished,
        CASE WHEN _empty OR _returns > 0 THEN _returns - _finite END AS non_finite,
        CASE WHEN _empty THEN 0 ELSE _successes / _success_known END AS success_rate,
        CASE WHEN _mixed THEN 'mixed' ELSE _a_unit END AS length_unit,
        nullif(concat_ws(', ',
            CASE WHEN _lengths NOT IN (0, _n) THEN 'total_steps' END,
            CASE WHEN _returns NOT IN (0, _n) THEN 'total_reward' END,
            CASE WHEN _terminated_known NOT IN (0, _n) THEN 'terminated' END,
            CASE WHEN _truncated_known NOT IN (0, _n) THEN 'truncated' END,
            CASE WHEN _done_known NOT IN (0, _n) THEN 'unfinished' END,
            CASE WHEN _success_known NOT IN (0, _n) THEN 'success_rate' END
        ), '') AS partly_known
    FROM _groups
)
SELECT * EXCLUDE (_all) FROM _report ORDER BY ALL;

CREATE OR REPLACE TEMP MACRO success_rate(success_threshold := NULL, "by" := [], tbl := 'episodes') AS TABLE
SELECT COLUMNS("by" || ['episodes', 'success_rate']) FROM evaluate("by", success_threshold, tbl);

COMMENT ON MACRO TABLE evaluate IS 'The evaluation report, one row per group of the columns listed in by: episodes, total_steps, total_reward, mean_reward, best_reward, worst_reward, terminated, truncated, std_reward (population), median_reward, unfinished, non_finite, success_rate, length_unit, and partly_known, which names the figures that only some of the episodes tell. tbl names a view or CTE of episodes.';
COMMENT ON MACRO TABLE success_rate IS 'The episodes and success_rate of evaluate.';

-- needs: episodes _keyed _sum succeeded

CREATE OR REPLACE TEMP MACRO evaluate("by" := [], success_threshold := NULL, tbl := 'episodes') AS TABLE
WITH _rows AS (
    SELECT *,
        CASE WHEN isfinite(total_reward) THEN total_reward END AS _reward,
        succeeded(total_reward, success, success_threshold) AS _success
    FROM _keyed(tbl, "by")
),
_groups AS (
    SELECT
        COLUMNS(_keys("by")),
        count(episode_id) AS _n,
        sum(length)::BIGINT AS _length, count(length) AS _lengths,
        min(length_unit) AS _unit, min(length_unit) <> max(length_unit) AS _mixed,
        count(total_reward) AS _rewards, count(_reward) AS _finite,
        _sum(_reward) AS _total, max(_reward) AS _best, min(_reward) AS _worst,
        list(_reward) FILTER (_reward IS NOT NULL) AS _values,
        count_if(terminated)::BIGINT AS _terminated, count(terminated) AS _terminated_known,
        count_if(truncated)::BIGINT AS _truncated, count(truncated) AS _truncated_known,
        count_if(NOT done)::BIGINT AS _unfinished, count(done) AS _done_known,
        count_if(_success) AS _successes, count(_success) AS _success_known,
        CASE WHEN _best = _worst THEN _best ELSE _total / _finite END AS _mean
    FROM _rows
    GROUP BY ALL
),
_report AS (
    SELECT
        COLUMNS(_keys("by")),
        _n AS episodes,
        CASE WHEN _n = 0 THEN 0 WHEN _mixed THEN NULL ELSE _length END AS total_steps,
        if(_n = 0, 0, _total) AS total_reward,
        if(_n = 0, 0, _mean) AS mean_reward,
        if(_n = 0, 0, _best) AS best_reward,
        if(_n = 0, 0, _worst) AS worst_reward,
        if(_n = 0, 0, _terminated) AS terminated,
        if(_n = 0, 0, _truncated) AS truncated,
        CASE
            WHEN _best = _worst THEN 0
            WHEN isfinite(_mean) THEN _scaled_std(_values, _mean, _scale)
        END AS std_reward,
        list_aggregate(_values, 'median') AS median_reward,
        if(_n = 0, 0, _unfinished) AS unfinished,
        CASE WHEN _n = 0 OR _rewards > 0 THEN _rewards - _finite END AS non_finite,
        if(_n = 0, 0, _successes / _success_known) AS success_rate,
        if(_mixed, 'mixed', _unit) AS length_unit,
        nullif(concat_ws(', ',
            if(_lengths BETWEEN 1 AND _n - 1, 'length', NULL),
            if(_rewards BETWEEN 1 AND _n - 1, 'reward', NULL),
            if(_terminated_known BETWEEN 1 AND _n - 1, 'terminated', NULL),
            if(_truncated_known BETWEEN 1 AND _n - 1, 'truncated', NULL),
            if(_done_known BETWEEN 1 AND _n - 1, 'unfinished', NULL),
            if(_success_known BETWEEN 1 AND _n - 1, 'success', NULL)
        ), '') AS partly_known
    FROM (SELECT *, _power_of_two_above(greatest(_best - _mean, _mean - _worst, 1e-300)) AS _scale FROM _groups)
)
SELECT * EXCLUDE (_all) FROM _report ORDER BY ALL;

CREATE OR REPLACE TEMP MACRO success_rate(success_threshold := NULL, "by" := [], tbl := 'episodes') AS TABLE
SELECT COLUMNS("by" || ['episodes', 'success_rate']) FROM evaluate("by", success_threshold, tbl);

COMMENT ON MACRO TABLE evaluate IS 'The evaluation report, one row per group of the columns listed in by: episodes, total_steps, total_reward, mean_reward, best_reward, worst_reward, terminated, truncated, std_reward (population), median_reward, unfinished, non_finite, success_rate, length_unit, and partly_known, which names what only some of the episodes tell. tbl names a view or CTE of episodes.';
COMMENT ON MACRO TABLE success_rate IS 'The episodes and success_rate of evaluate.';

-- needs: _responses _keyed

-- Rewards this close are equal, unless a tolerance is given.
CREATE OR REPLACE TEMP MACRO _tolerance(given) AS coalesce(given, 1e-6);

-- Adds _n, the number of responses that a row stands for: _times in _outcomes(), 1 in a table without that column, and
-- 0 in the empty row of _keyed. It is a DOUBLE because those add up faster, and exactly at these sizes.
CREATE OR REPLACE TEMP MACRO _weighted(tbl, "by") AS TABLE
SELECT *, if(run IS NULL, 0, coalesce(_times, 1))::DOUBLE AS _n,
    if(isfinite(total_reward), total_reward, NULL) AS _reward
FROM (FROM _keyed(tbl, "by") UNION ALL BY NAME SELECT NULL::BIGINT AS _times WHERE false);

-- One row per group: the responses to one prompt in one iteration. With no keys there is also one empty group.
CREATE OR REPLACE TEMP MACRO _prompt_groups(
    "by" := [], success_threshold := NULL, tolerance := NULL, tbl := '_responses'
) AS TABLE
SELECT
    COLUMNS(_keys("by")),
    hash(*COLUMNS(_group_keys())) AS _group,
    sum(_n)::BIGINT AS responses,
    -- FILTER would be several times slower over this many groups.
    sum(if(solved(total_reward, success, success_threshold), _n, 0))::BIGINT AS solved,
    sum(if(success IS NULL, 0, _n))::BIGINT AS flagged,
    sum(if(_reward IS NULL, _n, 0))::BIGINT AS non_finite,
    sum(length)::BIGINT AS length_sum,
    -- By range: the standard deviation of equal floats is often not 0.
    responses > 1 AND non_finite = 0 AND max(_reward) - min(_reward) <= _tolerance(tolerance) AS zero_advantage
FROM _weighted(tbl, "by")
GROUP BY ALL;

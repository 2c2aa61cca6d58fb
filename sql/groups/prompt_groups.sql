-- needs: _responses _keyed

-- A row stands for _n responses: its _times, if it has that column. Doubles add up exactly here, and faster.
CREATE OR REPLACE TEMP MACRO _weighted(tbl, "by") AS TABLE
SELECT *, if(run IS NULL, 0, coalesce(_times, 1))::DOUBLE AS _n,
    if(isfinite(total_reward), total_reward, NULL) AS _reward
FROM (FROM _keyed(tbl, "by") UNION ALL BY NAME SELECT NULL::BIGINT AS _times WHERE false);

-- One row per group: the responses to one prompt in one iteration. With no keys there is also one empty group.
CREATE OR REPLACE TEMP MACRO _prompt_groups(
    "by" := [], success_threshold := NULL, tolerance := 1e-6, tbl := '_responses'
) AS TABLE
SELECT
    COLUMNS(_keys("by")),
    _group_of(run, split, iteration, env, policy, seed, group_id) AS _group,
    sum(_n)::BIGINT AS responses,
    -- FILTER would be several times slower over this many groups.
    sum(if(solved(total_reward, success, success_threshold), _n, 0))::BIGINT AS solved,
    sum(if(success IS NULL, 0, _n))::BIGINT AS flagged,
    sum(if(_reward IS NULL, _n, 0))::BIGINT AS non_finite,
    sum(length)::BIGINT AS length_sum,
    -- By range: the standard deviation of equal floats is often not 0.
    responses > 1 AND non_finite = 0 AND max(_reward) - min(_reward) <= tolerance AS zero_advantage
FROM _weighted(tbl, "by")
GROUP BY ALL;

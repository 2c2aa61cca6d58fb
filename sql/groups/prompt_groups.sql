-- needs: _responses _keyed _sum

-- One row per group: the responses to one prompt in one iteration. With no keys there is also one empty group.
CREATE OR REPLACE TEMP MACRO _prompt_groups(
    "by" := [], success_threshold := NULL, tolerance := 1e-6, tbl := '_responses'
) AS TABLE
SELECT
    COLUMNS(_keys("by")),
    _group_of(run, split, iteration, env, policy, seed, group_id) AS _group,
    count(run) AS responses,
    -- FILTER would be several times slower over this many groups.
    count(nullif(solved(total_reward, success, success_threshold), false)) AS solved,
    count(success) AS flagged,
    responses - count(_reward) AS non_finite,
    _sum(_reward) AS reward_sum,
    sum(length)::BIGINT AS length_sum,
    -- By range: the standard deviation of equal floats is often not 0.
    responses > 1 AND non_finite = 0 AND max(_reward) - min(_reward) <= tolerance AS zero_advantage
FROM (SELECT *, if(isfinite(total_reward), total_reward, NULL) AS _reward FROM _keyed(tbl, "by"))
GROUP BY ALL;

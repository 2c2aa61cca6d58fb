-- needs: _responses _keyed _sum

-- One row per group: the responses to one prompt in one iteration. With no keys there is also one empty group.
CREATE OR REPLACE TEMP MACRO _prompt_groups(
    "by" := [], success_threshold := NULL, tolerance := 1e-6, tbl := '_responses'
) AS TABLE
SELECT
    COLUMNS(_keys("by")),
    _group_of(run, split, iteration, env, policy, seed, group_id) AS _group,
    count(episode_id) AS responses,
    count(episode_id) FILTER (solved(total_reward, success, success_threshold)) AS solved,
    count(success) AS flagged,
    count(episode_id) FILTER (NOT coalesce(isfinite(total_reward), false)) AS non_finite,
    _sum(if(isfinite(total_reward), total_reward, NULL)) AS reward_sum,
    sum(length)::BIGINT AS length_sum,
    -- By range: the standard deviation of equal floats is often not 0.
    responses > 1 AND non_finite = 0 AND max(total_reward) - min(total_reward) <= tolerance AS zero_advantage
FROM _keyed(tbl, "by")
GROUP BY ALL;

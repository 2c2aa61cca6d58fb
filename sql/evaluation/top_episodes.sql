-- needs: _keyed

CREATE OR REPLACE TEMP MACRO top_episodes(n := NULL, percent := NULL, "by" := [], tbl := 'episodes') AS TABLE
WITH _ranked AS (
    SELECT episode_id, total_reward,
        rank() OVER (PARTITION BY _group ORDER BY total_reward DESC) AS _rank,
        row_number() OVER (PARTITION BY _group ORDER BY total_reward DESC, episode_id) AS _position,
        -- The percentage of the group, rounded up. It is worked out in whole millionths of a percent, since in floats
        -- 7% of 100 is a little above 7.
        (percent::DECIMAL(18, 6) * 1000000)::HUGEINT AS _millionths,
        coalesce(n, (count(*) OVER (PARTITION BY _group) * _millionths + 99999999) // 100000000) AS _wanted
    FROM (SELECT *, hash(*COLUMNS(_keys("by"))) AS _group FROM (SELECT true AS _all, * FROM query_table(tbl)))
    WHERE isfinite(total_reward)
)
SELECT episode_id, total_reward, _position > _wanted AS tied FROM _ranked WHERE _rank <= _wanted;

COMMENT ON MACRO TABLE top_episodes IS 'The episode_id and total_reward of the best n, or best percent (rounded up), in each group, among finite returns. Episodes that equal the last of those are included, with tied = true.';

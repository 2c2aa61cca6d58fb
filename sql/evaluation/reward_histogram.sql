-- needs: _keyed

CREATE OR REPLACE TEMP MACRO reward_histogram(
    "lower" := NULL, "upper" := NULL, buckets := 10, "by" := [], tbl := 'episodes'
) AS TABLE
WITH _data AS (
    SELECT
        coalesce("lower"::DOUBLE, min(total_reward), least(0, "upper"::DOUBLE - 1)) AS _least,
        coalesce("upper"::DOUBLE, max(total_reward), _least + 1) AS _most,
        -- Where the data alone would close the range, it is opened, so that equal returns still show up.
        if(_least = _most, greatest(0.5, abs(_least) * 1e-9), 0) AS _margin
    FROM query_table(tbl)
    WHERE ("lower" IS NULL OR "upper" IS NULL) AND isfinite(total_reward)
),
-- Halving, here and below, changes no digit, and keeps a range of more than 1e308 finite.
_edges AS (
    SELECT
        _least - if("lower" IS NULL, _margin, 0) AS _lower,
        _most + if("upper" IS NULL, _margin, 0) AS _upper,
        if(isfinite(_upper - _lower), (_upper - _lower) / buckets, _upper / buckets - _lower / buckets) AS _width
    FROM _data
),
_filled AS (
    SELECT
        COLUMNS(_keys("by")), count(*) AS _count,
        -- least() skips NULL and puts NaN last, so such returns must be kept from it.
        CASE WHEN isfinite(total_reward) AND _upper > _lower AND buckets > 0 THEN
            if(total_reward <= _lower, 0,
                least(trunc((total_reward / 2 - _lower / 2) / (_width / 2)), buckets - 1))::BIGINT
        END AS _bucket
    FROM _keyed(tbl, "by"), _edges
    GROUP BY ALL
),
_counts AS (
    SELECT COLUMNS(_keys("by")), map(list(coalesce(_bucket, -1)), list(_count)) AS _by_bucket FROM _filled GROUP BY ALL
),
_histogram AS (
    SELECT
        COLUMNS(_keys("by")),
        _bucket AS bucket,
        2 * (_lower / 2 + _bucket * (_width / 2)) AS _from,
        if(_bucket = buckets - 1, _upper, 2 * (_lower / 2 + (_bucket + 1) * (_width / 2))) AS _to,
        coalesce(_by_bucket[_bucket], 0)::BIGINT AS count
    FROM _counts, _edges, range(greatest(buckets, 0)) AS _(_bucket)
)
SELECT * EXCLUDE (_all) RENAME (_from AS "lower", _to AS "upper") FROM _histogram ORDER BY ALL;

COMMENT ON MACRO TABLE reward_histogram IS 'Finite returns in equal buckets: bucket, lower, upper, count, empty buckets included. Returns outside the bounds count in the first or last. Bounds left out are the data''s, and all groups share them. buckets <= 0 gives no rows; upper <= lower gives zeros.';

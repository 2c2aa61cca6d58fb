-- needs: _keyed

CREATE OR REPLACE TEMP MACRO reward_histogram(
    "lower" := NULL, "upper" := NULL, buckets := 10, "by" := [], tbl := 'episodes'
) AS TABLE
WITH _data AS (
    SELECT
        coalesce("lower"::DOUBLE, min(total_reward), least(0, "upper"::DOUBLE - 1)) AS _least,
        coalesce("upper"::DOUBLE, max(total_reward), _least + 1) AS _most
    FROM query_table(tbl)
    WHERE ("lower" IS NULL OR "upper" IS NULL) AND isfinite(total_reward)
),
-- Where the data alone would close the range, it is opened, so that equal returns still show up.
_bounds AS (
    SELECT _least - if("lower" IS NULL, _margin, 0) AS _lower, _most + if("upper" IS NULL, _margin, 0) AS _upper
    FROM (SELECT *, if(_least = _most, greatest(0.5, abs(_least) * 1e-9), 0) AS _margin FROM _data)
),
-- Halving changes no digit, and keeps a range of more than 1e308 finite.
_edges AS (
    SELECT *, _upper > _lower AND buckets > 0 AS _is_open, _lower / 2 AS _half_lower,
        if(isfinite(_upper - _lower), (_upper - _lower) / buckets, _upper / buckets - _lower / buckets) / 2
            AS _half_width
    FROM _bounds
),
_placed AS (
    SELECT
        COLUMNS(_keys("by")),
        -- least() skips NULL and puts NaN last, so such returns must be kept from it.
        CASE WHEN isfinite(total_reward) AND _is_open THEN
            if(total_reward <= _lower, 0, least(trunc((total_reward / 2 - _half_lower) / _half_width), buckets - 1))
        END::INTEGER AS _bucket
    FROM (SELECT true AS _all, * FROM query_table(tbl)), _edges
),
_counts AS (SELECT * EXCLUDE (_all, _bucket), histogram(_bucket) AS _by_bucket FROM _placed GROUP BY ALL),
_histogram AS (
    SELECT
        _counts.* EXCLUDE (_by_bucket),
        _bucket AS bucket,
        2 * (_half_lower + _bucket * _half_width) AS _from,
        if(_bucket = buckets - 1, _upper, 2 * (_half_lower + (_bucket + 1) * _half_width)) AS _to,
        coalesce(_by_bucket[_bucket], 0)::BIGINT AS count
    FROM _counts, _edges, range(greatest(buckets, 0)) AS _(_bucket)
)
SELECT * RENAME (_from AS "lower", _to AS "upper") FROM _histogram ORDER BY ALL;

COMMENT ON MACRO TABLE reward_histogram IS 'Finite returns in equal buckets: bucket, lower, upper, count, empty buckets included. Returns outside the bounds count in the first or last. Bounds left out are the data''s, and all groups share them. buckets <= 0 gives no rows; upper <= lower gives zeros.';

-- needs: _keyed

CREATE OR REPLACE TEMP MACRO length_histogram(buckets := 10, width := 1, "by" := [], tbl := 'episodes') AS TABLE
WITH _filled AS (
    SELECT
        COLUMNS(_keys("by")), count(*) AS _count, bit_and(_unit) AS _unit_and, bit_or(_unit) AS _unit_or,
        CASE WHEN length IS NULL THEN -1 ELSE least(length // greatest(width, 1), greatest(buckets - 1, 0)) END
            AS _bucket
    FROM (SELECT *, _hashed(length_unit) AS _unit FROM _keyed(tbl, "by"))
    GROUP BY ALL
),
_counts AS (
    SELECT
        COLUMNS(_keys("by")), map(list(_bucket), list(_count)) AS _by_bucket,
        CASE
            WHEN width < 1 THEN error('The width of a length bucket is at least 1.')
            WHEN bit_and(_unit_and) <> bit_or(_unit_or)
                THEN error('The lengths are in different units. Add length_unit to by.')
            ELSE true
        END AS _sound
    FROM _filled
    GROUP BY ALL
),
_histogram AS (
    SELECT
        COLUMNS(_keys("by")),
        _bucket AS bucket,
        _bucket * width AS "lower",
        CASE WHEN _bucket < buckets - 1 THEN (_bucket + 1) * width END AS "upper",
        coalesce(_by_bucket[_bucket], 0)::BIGINT AS count
    FROM _counts, range(greatest(buckets, 0)) AS _(_bucket)
    WHERE _sound
)
SELECT * EXCLUDE (_all) FROM _histogram ORDER BY ALL;

COMMENT ON MACRO TABLE length_histogram IS 'Lengths in buckets of width: bucket, lower, upper (exclusive), count, empty buckets included. The last bucket takes the overflow, so its upper is NULL. buckets <= 0 gives no rows.';

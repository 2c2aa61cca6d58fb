-- needs: _stored

-- A trainer that writes one file per step writes the same number of responses to each, or nearly.
CREATE OR REPLACE TEMP VIEW incomplete_sources AS
WITH files AS (
    SELECT run, source, episodes, reader IN ('verl', 'trl') AS is_step,
        -- A store of format 1 has no codes. There, a dump that lost rows and skipped none has a torn line.
        coalesce(list_contains(notice_codes, 'torn-line'), is_partial AND skipped_rows = 0) AS is_torn,
        least(lag(episodes) OVER steps, lead(episodes) OVER steps) AS usual,
        max(episodes) OVER (steps ROWS BETWEEN 3 PRECEDING AND 3 FOLLOWING) AS most,
        coalesce(lag(episodes) OVER steps, lead(episodes, 2) OVER steps)
            = coalesce(lead(episodes) OVER steps, lag(episodes, 2) OVER steps) AS steady
    FROM _stored('sources')
    WHERE reader IN ('verl', 'trl', 'areal', 'verifiers') AND episodes > 0
    WINDOW steps AS (
        PARTITION BY run, reader, splits, parse_dirpath(source)
        ORDER BY try_cast(regexp_extract(source, '(\d+)\D*$', 1) AS BIGINT), source
    )
),
-- A smaller batch has whole groups. A file that was cut has broken ones.
ragged AS (
    SELECT run, source
    FROM (
        SELECT run, source, count(*) AS size
        FROM _stored('episodes') SEMI JOIN (FROM files WHERE is_step AND episodes < most) USING (run, source)
        GROUP BY run, source, group_id
    )
    GROUP BY ALL
    HAVING min(size) < max(size)
)
SELECT run, source, episodes, if(episodes < usual, usual, most) AS usual
FROM files
WHERE is_step AND episodes < if(steady, files.usual, 0.9 * files.usual)
    OR (run, source) IN (SELECT (run, source) FROM ragged)
        AND (episodes < 0.9 * most OR episodes < files.usual AND files.usual = most)
    OR is_torn;

COMMENT ON VIEW incomplete_sources IS 'Rollout files that seem unfinished: the last line is torn, or a step file has fewer responses than its neighbours. A tenth fewer is enough; any fewer, if those agree exactly or its groups differ in size.';
COMMENT ON COLUMN incomplete_sources.run IS 'The run.';
COMMENT ON COLUMN incomplete_sources.source IS 'The file.';
COMMENT ON COLUMN incomplete_sources.episodes IS 'The responses in it.';
COMMENT ON COLUMN incomplete_sources.usual IS 'Those in its neighbours.';

-- needs: _stored

-- A trainer that writes one file per step writes the same number of responses to each, or nearly.
CREATE OR REPLACE TEMP VIEW incomplete_sources AS
WITH files AS (
    SELECT run, source, reader, episodes, warnings,
        least(lag(episodes) OVER steps, lead(episodes) OVER steps) AS usual,
        coalesce(lag(episodes) OVER steps, lead(episodes, 2) OVER steps)
            = coalesce(lead(episodes) OVER steps, lag(episodes, 2) OVER steps) AS steady
    FROM _stored('sources')
    WHERE reader IN ('verl', 'trl', 'areal', 'verifiers') AND episodes > 0
    WINDOW steps AS (
        PARTITION BY run, reader, splits, parse_dirpath(source)
        ORDER BY try_cast(regexp_extract(source, '(\d+)\D*$', 1) AS BIGINT), source
    )
)
SELECT run, source, episodes, usual
FROM files
WHERE reader IN ('verl', 'trl') AND episodes < if(steady, usual, 0.9 * usual)
    OR contains(array_to_string(warnings, ' '), 'is cut short');

COMMENT ON VIEW incomplete_sources IS 'Rollout files that seem unfinished: the last line is torn, or a step file has fewer responses than its neighbours (by a tenth, unless those agree exactly).';
COMMENT ON COLUMN incomplete_sources.run IS 'The run.';
COMMENT ON COLUMN incomplete_sources.source IS 'The file.';
COMMENT ON COLUMN incomplete_sources.episodes IS 'The responses in it.';
COMMENT ON COLUMN incomplete_sources.usual IS 'Those in the smaller of its neighbours. NULL if it has none.';

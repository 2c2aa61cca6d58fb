-- needs: _stored sources

-- What a seed is, for intervals, comparisons, aggregates and curves alike: the `seed` column names a training run,
-- except in these sources, where it only resets an episode and so says nothing of how training varies.
-- A source has such reset seeds if its episodes differ in seed, and
--   - it is a Minari dataset, which records the seed of each reset; or
--   - its run has several iterations, yet no seed comes twice. A training seed would be back in each iteration.
CREATE OR REPLACE TEMP VIEW reset_seeded_sources AS
WITH seeded AS NOT MATERIALIZED (SELECT run, source, seed, iteration FROM _stored('episodes') WHERE seed IS NOT NULL),
varying AS (SELECT run, source FROM seeded GROUP BY run, source HAVING min(seed) < max(seed)),
never_repeating AS (
    SELECT run FROM seeded SEMI JOIN varying USING (run)
    GROUP BY run
    HAVING min(iteration) < max(iteration) AND count(DISTINCT seed) = count(*)
)
SELECT run, source FROM varying JOIN sources USING (run, source)
WHERE reader = 'minari' OR run IN (FROM never_repeating);

-- The rows of tbl with _training_seed, which is NULL for a reset seed. The empty row only adds `source` if tbl lacks it.
CREATE OR REPLACE TEMP MACRO _with_training_seed(tbl) AS TABLE
SELECT _rows.*, if(_reset.run IS NULL, _rows.seed, NULL) AS _training_seed
FROM (FROM query_table(tbl) UNION ALL BY NAME SELECT NULL::VARCHAR AS source WHERE false) AS _rows
LEFT JOIN reset_seeded_sources AS _reset ON _reset.run = _rows.run AND _reset.source = _rows.source;

COMMENT ON VIEW reset_seeded_sources IS 'The sources whose seeds reset single episodes, and so do not count as seeds in intervals and curves. Their episodes differ in seed, and either they are Minari datasets, or their run has several iterations and no seed twice.';
COMMENT ON COLUMN reset_seeded_sources.run IS 'The run.';
COMMENT ON COLUMN reset_seeded_sources.source IS 'The source.';

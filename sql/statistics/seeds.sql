-- needs: _stored sources

-- What a seed is, for intervals, comparisons, aggregates and curves alike: the `seed` column names a training run,
-- except in these sources, where it only resets an episode and so says nothing of how training varies.
-- A source has such reset seeds if its episodes differ in seed, and
--   - it is a Minari dataset, which records the seed of each reset; or
--   - its run has several iterations, yet no seed comes twice. A training seed would be back in each iteration.
CREATE OR REPLACE TEMP VIEW reset_seeded_sources AS
WITH seeded AS NOT MATERIALIZED (SELECT run, source, seed, iteration FROM _stored('episodes') WHERE seed IS NOT NULL),
-- Most runs have more episodes than there are numbers in the range of their seeds, which saves counting those.
may_never_repeat AS (
    SELECT run FROM seeded GROUP BY run HAVING min(iteration) < max(iteration) AND count(*) - 1 <= max(seed) - min(seed)
),
never_repeating AS (
    SELECT run FROM seeded SEMI JOIN may_never_repeat USING (run) GROUP BY run HAVING count(DISTINCT seed) = count(*)
),
suspects AS (SELECT run, source FROM sources WHERE reader = 'minari' OR run IN (FROM never_repeating))
SELECT run, source FROM seeded SEMI JOIN suspects USING (run, source) GROUP BY run, source HAVING min(seed) < max(seed);

-- The rows of tbl with _training_seed, which is NULL for a reset seed unless any_seed is true.
CREATE OR REPLACE TEMP MACRO _with_training_seed(tbl, any_seed := false) AS TABLE
SELECT *, seed AS _training_seed FROM query_table(tbl) WHERE any_seed
UNION ALL BY NAME
SELECT _rows.*, if(_reset.run IS NULL, _rows.seed, NULL) AS _training_seed
-- The empty row only adds the column `source` to a table that lacks it.
FROM (FROM query_table(tbl) UNION ALL BY NAME SELECT NULL::VARCHAR AS source WHERE false) AS _rows
LEFT JOIN reset_seeded_sources AS _reset ON _reset.run = _rows.run AND _reset.source = _rows.source
WHERE NOT any_seed;

COMMENT ON VIEW reset_seeded_sources IS 'The sources whose seeds reset single episodes, and so do not count as seeds in intervals and curves. Their episodes differ in seed, and either they are Minari datasets, or their run has several iterations and no seed twice.';
COMMENT ON COLUMN reset_seeded_sources.run IS 'The run.';
COMMENT ON COLUMN reset_seeded_sources.source IS 'The source.';

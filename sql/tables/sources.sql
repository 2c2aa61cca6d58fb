-- needs: _stored

CREATE OR REPLACE TEMP VIEW sources AS
SELECT run, source, source_id, reader, paths, fingerprint, bytes, modified, rows, episodes, skipped_rows, is_partial,
    warnings, names
FROM _stored('sources');

COMMENT ON VIEW sources IS 'One row per ingested source: a file, a dataset, or files that share episodes.';
COMMENT ON COLUMN sources.run IS 'The run that it belongs to.';
COMMENT ON COLUMN sources.source IS 'Its path below the ingested folder. Unique in the run.';
COMMENT ON COLUMN sources.source_id IS 'Its number, unique in the store.';
COMMENT ON COLUMN sources.reader IS 'The reader that read it.';
COMMENT ON COLUMN sources.paths IS 'Where it was read from. Empty for generated or recorded data.';
COMMENT ON COLUMN sources.fingerprint IS 'A digest of the names, sizes and modification times of its files and of those beside it that it depends on, and of its reader''s version.';
COMMENT ON COLUMN sources.bytes IS 'Its size on disk. NULL if it was never a file.';
COMMENT ON COLUMN sources.modified IS 'When it was last written, in UTC. NULL for generated data.';
COMMENT ON COLUMN sources.rows IS 'Its steps or, if it has none, its rows in other tables.';
COMMENT ON COLUMN sources.episodes IS 'Its episodes.';
COMMENT ON COLUMN sources.skipped_rows IS 'Bad rows left out under --skip-bad-rows.';
COMMENT ON COLUMN sources.is_partial IS 'Bad rows, a torn line or broken events were left out of it.';
COMMENT ON COLUMN sources.warnings IS 'What was unusual about it. The view notices has the same with codes.';
COMMENT ON COLUMN sources.names IS 'The distinct task, micro-batch, range, folder and metric names in it. Of a scalar log, only its timers.';

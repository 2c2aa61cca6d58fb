-- needs: _stored

-- Runs differ in the shapes of their observations, so their files are only ever read one run at a time.
CREATE OR REPLACE TEMP MACRO transitions(run, episode_id := NULL) AS TABLE
FROM read_parquet(
    [getvariable('_folder') || 'empty.parquet'] || [
        getvariable('_folder') || f['path']
        FOR f IN from_json(
            getvariable('_manifest') -> 'files',
            '[{"path": "VARCHAR", "table": "VARCHAR", "run": "VARCHAR", "first_id": "BIGINT", "last_id": "BIGINT"}]'
        )
        IF f['table'] = 'steps' AND f['run'] = run
            AND coalesce(episode_id BETWEEN f['first_id'] AND f['last_id'], true)
    ],
    union_by_name = true, hive_partitioning = false, can_have_nan = true
) AS _steps
WHERE episode_id IS NULL OR _steps.episode_id = episode_id;

COMMENT ON MACRO TABLE transitions IS 'The steps of one run with all of their source''s columns: observation, action, next_observation and the rest. With episode_id, those of one episode, read from its file alone.';

-- needs: _stored _runs params

-- A run with nothing to tell trials apart, or one that an earlier release wrote, has no rows in the stored table.
CREATE OR REPLACE TEMP VIEW trials AS
WITH stored AS (
    SELECT * EXCLUDE (source_id) FROM _stored('trials')
    UNION ALL BY NAME
    SELECT run, run AS trial, run AS family FROM _runs ANTI JOIN _stored('trials') USING (run)
),
-- Of `seed` and `data.seed`, the shorter name is the job's own.
seeds AS (
    SELECT run, trial, arg_min(try_cast(value AS UBIGINT), (len(name), name)) AS _param_seed
    FROM params
    WHERE regexp_matches(name, '(^|[./])(random_)?seed$') AND regexp_full_match(value, '\d+')
    GROUP BY run, trial
)
SELECT stored.* EXCLUDE (seed_in_name) REPLACE (coalesce(seed, _param_seed, seed_in_name) AS seed)
FROM stored LEFT JOIN seeds USING (run, trial);

COMMENT ON VIEW trials IS 'One row per training job. The labels that all of its logs have are columns too.';
COMMENT ON COLUMN trials.run IS 'The run, which is one ingested PATH.';
COMMENT ON COLUMN trials.trial IS 'Its name, unique in the run: its folder below PATH, or the name of its log. A run with one job gives it its own name.';
COMMENT ON COLUMN trials.first_iteration IS 'Where its logged values begin. NULL without a log.';
COMMENT ON COLUMN trials.last_iteration IS 'Where they end. NULL without a log.';
COMMENT ON COLUMN trials.wall_s IS 'Seconds from its first logged value to its last, less the pauses before restarts. NULL if no log has times.';
COMMENT ON COLUMN trials.status IS 'finished, failed or killed. NULL unless a log says.';
COMMENT ON COLUMN trials.restarts IS 'How often it went back to an earlier iteration. NULL without a log.';
COMMENT ON COLUMN trials.family IS 'Its name without the seed, number, id and time in it. Trials without params that differ are of one setting if they have one family.';
COMMENT ON COLUMN trials.seed IS 'From its label, else its params, else its name. NULL if none has one.';

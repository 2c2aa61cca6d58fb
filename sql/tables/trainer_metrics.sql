-- needs: _stored _trial_of

-- trial_series says which values of each series count: not those that a restart replaced, nor a second logger's copies.
CREATE OR REPLACE TEMP VIEW trainer_metrics AS
SELECT s.run, v.iteration, v.name, v.value, s.source, s.trial, v.wall_time,
    s.elapsed_before_s + coalesce(v.wall_time, v.elapsed_s) - s.time_zero AS elapsed_s
FROM (
    SELECT series_id, iteration, name, value, wall_time, elapsed_s FROM _stored('scalars')
    UNION ALL
    SELECT series_id, iteration, name, value, NULL, NULL FROM _stored('trainer_metrics')
) AS v
JOIN _stored('trial_series') AS s USING (series_id)
WHERE v.iteration BETWEEN s.from_iteration AND s.to_iteration
UNION ALL
-- What an earlier release stored has no series.
SELECT m.run, m.iteration, m.name, m.value, m.source, t.trial, NULL, NULL
FROM _stored('trainer_metrics') AS m JOIN _trial_of AS t USING (source_id)
WHERE m.series_id IS NULL;

COMMENT ON VIEW trainer_metrics IS 'One row per logged value, less those that a restart replaced, and those that another of the trial''s loggers has under the same name.';
COMMENT ON COLUMN trainer_metrics.run IS 'The run.';
COMMENT ON COLUMN trainer_metrics.iteration IS 'The x of the logger''s own charts: the trainer step, or environment steps.';
COMMENT ON COLUMN trainer_metrics.name IS 'The name as logged, such as timing_s/gen.';
COMMENT ON COLUMN trainer_metrics.value IS 'The value. NULL if the log has null or no number.';
COMMENT ON COLUMN trainer_metrics.source IS 'The log.';
COMMENT ON COLUMN trainer_metrics.trial IS 'The job that logged it.';
COMMENT ON COLUMN trainer_metrics.wall_time IS 'When it was logged, in seconds since 1970. NULL if the log does not say.';
COMMENT ON COLUMN trainer_metrics.elapsed_s IS 'Seconds since the trial began, less the pauses before restarts. NULL if the log has no times.';

-- needs: _stored

CREATE OR REPLACE TEMP VIEW trainer_metrics AS
SELECT run, iteration, name, value, source FROM _stored('trainer_metrics');

-- A console log and a metrics file, or the logs before and after a restart, tell of the same iteration. The one that
-- was written last counts; one with timers comes before one with only a validation.
CREATE OR REPLACE TEMP VIEW _logged AS
SELECT run, iteration, name, value, source
FROM _stored('trainer_metrics')
SEMI JOIN (
    SELECT source_id, iteration
    FROM _stored('trainer_metrics') AS m JOIN _stored('sources') AS s USING (source_id)
    GROUP BY m.run, source_id, iteration, modified
    QUALIFY row_number() OVER (
        PARTITION BY m.run, iteration ORDER BY bool_or(name LIKE 'timing%') DESC, modified DESC, source_id DESC
    ) = 1
) USING (source_id, iteration);

COMMENT ON VIEW trainer_metrics IS 'One row per value in a trainer''s log. Two logs of one run can both have an iteration.';
COMMENT ON COLUMN trainer_metrics.run IS 'The run.';
COMMENT ON COLUMN trainer_metrics.iteration IS 'The trainer step.';
COMMENT ON COLUMN trainer_metrics.name IS 'The name as logged, such as timing_s/gen.';
COMMENT ON COLUMN trainer_metrics.value IS 'The value. NULL if the log has null or no number.';
COMMENT ON COLUMN trainer_metrics.source IS 'The log.';

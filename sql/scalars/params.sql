-- needs: _stored

-- Where two of a trial's files give a param, the one with the lower precedence counts.
CREATE OR REPLACE TEMP VIEW params AS
SELECT run, trial, name, value,
    CASE WHEN regexp_full_match(value, '[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?') THEN value::DOUBLE END AS number
FROM (
    SELECT t.run, t.trial, p.name, arg_min_null(p.value, (t.precedence, p.value)) AS value
    FROM _stored('params') AS p
    JOIN _stored('trial_sources') AS t ON t.source_id = p.source_id AND t.log IS NOT DISTINCT FROM p.log
    GROUP BY t.run, t.trial, p.name
);

COMMENT ON VIEW params IS 'One row per trial and hyperparameter, from its configs and its loggers.';
COMMENT ON COLUMN params.run IS 'The run.';
COMMENT ON COLUMN params.trial IS 'The trial.';
COMMENT ON COLUMN params.name IS 'Its name, with nested keys joined by dots.';
COMMENT ON COLUMN params.value IS 'Its value as text, in one spelling: 1e-4 is 0.0001. A list is JSON, a secret is <redacted>, and None is NULL.';
COMMENT ON COLUMN params.number IS 'Its value as a number. NULL if it is none.';

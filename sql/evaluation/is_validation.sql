CREATE OR REPLACE TEMP MACRO is_validation(split) AS coalesce(regexp_matches(split, '^(?i)(val|eval|test|dev)'), false);

COMMENT ON MACRO is_validation IS 'Whether a split is held out from training: its name starts with val, eval, test or dev.';

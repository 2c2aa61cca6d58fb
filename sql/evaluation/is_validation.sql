-- A test holds this equal to is_held_out in schema/splits.py, which the readers go by.
CREATE OR REPLACE TEMP MACRO is_validation(split) AS coalesce(regexp_matches(split, '^(?i)(val|eval|test|dev)'), false);

COMMENT ON MACRO is_validation IS 'Whether a split is held out from training: its name starts with val, eval, test or dev.';

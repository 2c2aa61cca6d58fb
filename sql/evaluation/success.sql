-- DuckDB orders NaN above every number, so `>=` alone would make it a success.
CREATE OR REPLACE TEMP MACRO succeeded(total_reward, success, success_threshold := NULL) AS
    CASE
        WHEN success_threshold IS NULL THEN success
        ELSE total_reward >= success_threshold::DOUBLE AND NOT isnan(total_reward)
    END;

COMMENT ON MACRO succeeded IS 'Whether an episode succeeded: its return is at least success_threshold (NaN fails) or, with no success_threshold, its own flag. NULL if that is unknown.';

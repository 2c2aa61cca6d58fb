-- DuckDB orders NaN above every number, so `>=` alone would make it a success.
CREATE OR REPLACE TEMP MACRO succeeded(total_reward, success, threshold := NULL) AS
    CASE WHEN threshold IS NULL THEN success ELSE total_reward >= threshold::DOUBLE AND NOT isnan(total_reward) END;

COMMENT ON MACRO succeeded IS 'Whether an episode succeeded: its return is at least threshold (NaN fails) or, with no threshold, its own flag. NULL if that is unknown.';

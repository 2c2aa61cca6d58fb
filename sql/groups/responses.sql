-- needs: episodes incomplete_sources succeeded

CREATE OR REPLACE TEMP MACRO responses(include_incomplete := false) AS TABLE
SELECT * FROM episodes
WHERE group_id IS NOT NULL
    AND (include_incomplete OR (run, source) NOT IN (SELECT (run, source) FROM incomplete_sources));

CREATE OR REPLACE TEMP VIEW _responses AS FROM responses();

-- The columns that tell one group from another, so a group id need only be unique among equal values of the others.
-- A test holds them equal to GROUP_KEYS in schema/tables.py, by which ingest counts.
CREATE OR REPLACE TEMP MACRO _group_keys() AS ['run', 'split', 'iteration', 'env', 'policy', 'seed', 'group_id'];

CREATE OR REPLACE TEMP MACRO solved(total_reward, success, success_threshold := NULL) AS
    coalesce(succeeded(total_reward, success, success_threshold), succeeded(total_reward, NULL, 1), false);

-- Which rule `solved` applied, given how many of the responses have a flag.
CREATE OR REPLACE TEMP MACRO _success_basis(flagged, total, success_threshold) AS
    CASE
        WHEN success_threshold IS NOT NULL THEN 'reward >= ' || success_threshold::DOUBLE
        WHEN flagged = 0 THEN 'reward >= 1'
        WHEN flagged = total THEN 'flag'
        ELSE 'flag, else reward >= 1'
    END;

COMMENT ON MACRO TABLE responses IS 'The episodes that are in a group, less those of incomplete_sources unless asked. The group macros read these by default.';
COMMENT ON MACRO solved IS 'Whether a response is right: its reward is at least success_threshold; with none, its own flag; with neither, its reward is at least 1.';

-- needs: _bad_values _duplicates _out_of_bounds _idle

CREATE OR REPLACE TEMP VIEW flaws AS
SELECT run, trial, episode_id, finding, if(is_problem, 'problem', 'note') AS severity, steps, step AS first_step,
    copy_of, detail
FROM (
    SELECT *, 'bad-values' AS finding, 'NaN or infinity in ' || array_to_string(arrays, ', ') AS detail FROM _bad_values
    UNION ALL BY NAME
    SELECT *, 'duplicates' AS finding, 'a copy of episode ' || copy_of AS detail FROM _duplicates
    UNION ALL BY NAME
    SELECT *, 'out-of-bounds' AS finding, printf('%.7g is outside %.7g to %.7g', farthest, low, high) AS detail
    FROM _out_of_bounds
    UNION ALL BY NAME
    SELECT *, 'idle' AS finding, printf('still for %.0f%% of its steps', 100 * still_share) AS detail FROM _idle
);

CREATE OR REPLACE TEMP MACRO has_problem(id) AS
id IN (SELECT _flaw.episode_id FROM flaws AS _flaw WHERE _flaw.severity = 'problem');

CREATE OR REPLACE TEMP MACRO has_flaw(id, name) AS
CASE
    WHEN name IN ('bad-values', 'duplicates', 'out-of-bounds', 'idle')
        THEN (id, name) IN (SELECT (_flaw.episode_id, _flaw.finding) FROM flaws AS _flaw)
    ELSE error('has_flaw takes bad-values, duplicates, out-of-bounds or idle, and not ' || coalesce(name, 'NULL') || '.')
END;

COMMENT ON VIEW flaws IS 'One row for each episode and each finding about its observations and actions.';
COMMENT ON COLUMN flaws.run IS 'The run.';
COMMENT ON COLUMN flaws.trial IS 'The job that the episode belongs to. NULL if it lies in no job''s folder.';
COMMENT ON COLUMN flaws.episode_id IS 'The episode.';
COMMENT ON COLUMN flaws.finding IS 'bad-values, duplicates, out-of-bounds or idle.';
COMMENT ON COLUMN flaws.severity IS 'problem, or note where healthy data can look the same.';
COMMENT ON COLUMN flaws.steps IS 'How many of its steps show it. For idle it is an estimate.';
COMMENT ON COLUMN flaws.first_step IS 'The first step that shows it. NULL for duplicates and idle.';
COMMENT ON COLUMN flaws.copy_of IS 'For duplicates, the first episode with these observations and actions, which has no such row itself. Otherwise NULL.';
COMMENT ON COLUMN flaws.detail IS 'What was seen, in a few words.';
COMMENT ON MACRO has_problem IS 'Whether an episode_id is in flaws as a problem. NOT has_problem(episode_id) selects the clean episodes.';
COMMENT ON MACRO has_flaw IS 'Whether an episode_id is in flaws under this finding, as a problem or a note.';

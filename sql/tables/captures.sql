-- needs: _stored _trial_of

-- A process is known across files by its host and pid. The rank helps where the host is unknown and pids repeat.
-- `job` stands for the run and the trial in joins, since a trace outside every trial's folder has no trial.
-- A table, since it is small and one query of time would otherwise plan it dozens of times.
CREATE OR REPLACE TEMP TABLE _captures AS
SELECT c.*, trial, hash(source_id, pid) AS capture, hash(c.run, trial) AS job,
    hash(job, host, pid, rank, CASE WHEN pid IS NULL THEN source_id END) AS process
FROM _stored('captures') AS c LEFT JOIN _trial_of USING (source_id);

CREATE OR REPLACE TEMP VIEW captures AS
SELECT run, source, host, pid, rank, name, iteration, start_ns, end_ns, has_device FROM _captures;

COMMENT ON VIEW captures IS 'One row per process of each trace: the time that was observed.';
COMMENT ON COLUMN captures.run IS 'The run.';
COMMENT ON COLUMN captures.source IS 'The trace.';
COMMENT ON COLUMN captures.host IS 'As in spans.';
COMMENT ON COLUMN captures.pid IS 'As in spans.';
COMMENT ON COLUMN captures.rank IS 'As in spans.';
COMMENT ON COLUMN captures.name IS 'The label of its folder or file, such as actor_update. NULL if it has none.';
COMMENT ON COLUMN captures.iteration IS 'The trainer step in its file name. NULL if there is none.';
COMMENT ON COLUMN captures.start_ns IS 'Its first event. NULL if it has none.';
COMMENT ON COLUMN captures.end_ns IS 'The end of its last event. NULL if it has none.';
COMMENT ON COLUMN captures.has_device IS 'It recorded the device''s activity.';

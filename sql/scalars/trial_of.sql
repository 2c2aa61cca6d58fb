-- needs: _stored

-- The trial of each source that is one job's alone. In a run without stored trials, all are of the one named as the run.
-- A table, since one query of time would otherwise plan it dozens of times.
CREATE OR REPLACE TEMP TABLE _trial_of AS
SELECT s.run, s.source, s.source_id, if(s.run IN (SELECT run FROM _stored('trials')), t.trial, s.run) AS trial
FROM _stored('sources') AS s
LEFT JOIN (
    SELECT source_id, any_value(trial) AS trial FROM _stored('trial_sources') GROUP BY source_id HAVING count(DISTINCT trial) = 1
) AS t USING (source_id);

-- needs: _stored sources

-- An SB3 monitor file lists one worker's episodes as they ended. Workers step together but end different numbers of
-- episodes, so it is their steps that line up.
CREATE OR REPLACE TEMP VIEW _monitor_progress AS
SELECT episode_id, (sum(length) OVER (PARTITION BY run, source ORDER BY episode_id))::BIGINT AS _worker_steps
FROM _stored('episodes') SEMI JOIN (FROM sources WHERE reader = 'sb3-monitor') USING (run, source)
WHERE iteration IS NULL;

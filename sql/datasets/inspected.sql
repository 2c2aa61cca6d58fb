-- needs: _stored _trial_of

-- A cohort is the episodes that are compared with each other.
CREATE OR REPLACE TEMP VIEW _inspected AS
SELECT i.*, e.run, t.trial, e.split, e.length, e.policy, e.iteration, coalesce(e.first_step, 0) AS first_step,
    hash(e.run, t.trial, e.env) AS _cohort
FROM _stored('inspections') AS i
JOIN _stored('episodes') AS e USING (episode_id)
JOIN _trial_of AS t ON t.source_id = i.episode_id // 1000000000;

-- needs: _stored _trial_of _placed_episodes

-- The trials that `diagnose` looks at, each with a number.
CREATE OR REPLACE TEMP TABLE _examined (run VARCHAR, trial VARCHAR, _trial BIGINT);

-- Episodes and traces that lie in no job's folder are examined together, as a trial without a name.
CREATE OR REPLACE TEMP VIEW _runs_with_strays AS
SELECT DISTINCT run, trial FROM _trial_of
WHERE trial IS NULL
    AND source_id IN (
        SELECT source_id FROM _stored('sources') WHERE episodes > 0 UNION ALL SELECT source_id FROM _stored('captures')
    );

CREATE OR REPLACE TEMP VIEW _examined_sources AS
SELECT s.source_id, s.run, s.source, e._trial
FROM _trial_of AS s JOIN _examined AS e ON e.run = s.run AND e.trial IS NOT DISTINCT FROM s.trial;

CREATE OR REPLACE TEMP VIEW _examined_episodes AS
SELECT s._trial, e.*
FROM _placed_episodes() AS e JOIN _examined_sources AS s ON s.source_id = e.episode_id // 1000000000;

-- needs: _stored _trial_of

CREATE OR REPLACE TEMP VIEW _source_labels AS
SELECT run, source, source_id, lower(unnest(labels)) AS name, unnest(label_values) AS value FROM _stored('sources');

-- A label's value for each trial whose sources agree on it. Unlike `trials`, this knows runs without stored trials.
CREATE OR REPLACE TEMP MACRO _agreed_label(label) AS TABLE
SELECT l.run, t.trial, min(value) AS _agreed
FROM _source_labels AS l JOIN _trial_of AS t USING (source_id)
WHERE name = lower(label)
GROUP BY l.run, t.trial
HAVING count(DISTINCT value) = 1;

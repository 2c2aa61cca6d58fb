-- needs: _stored _trial_of _metric_choices _episode_signals _episode_parts

-- A constant list of names lets DuckDB skip the row groups of all others, which a join does not.
SET VARIABLE _names_of_signals = (
    SELECT map_from_entries(list((metric, names)))
    FROM (SELECT metric, list(DISTINCT name) AS names FROM _metric_choices GROUP BY metric)
);
CREATE OR REPLACE TEMP MACRO _names_of(metric) AS coalesce(getvariable('_names_of_signals')[metric], [metric]);

-- The logged name that stands for a signal, a part of the reward or a logged name in each trial that has it.
CREATE OR REPLACE TEMP MACRO _names_chosen(asked) AS TABLE
SELECT run, trial, name, sign, shift, rivals FROM _metric_choices WHERE metric = asked
UNION ALL
SELECT run, trial, name, 1, 0, 0 FROM _trial_names
WHERE name = asked AND getvariable('_names_of_signals')[asked] IS NULL;

-- The values of the trials in tbl, which has run, trial and a number, _trial. This is the part of `signals` or
-- `trainer_metrics` that is about one name, and a test holds it equal to them. It chooses among series before it reads
-- their values, so that no text is compared for each value.
CREATE OR REPLACE TEMP MACRO _series_values(metric, tbl) AS TABLE
SELECT _trial, v.iteration, shift + sign * v.value AS value,
    s.elapsed_before_s + coalesce(v.wall_time, v.elapsed_s) - s.time_zero AS elapsed_s, s.name
FROM (
    SELECT series_id, iteration, value, wall_time, elapsed_s FROM _stored('scalars')
    WHERE list_contains(_names_of(metric), name)
    UNION ALL
    SELECT series_id, iteration, value, NULL, NULL FROM _stored('trainer_metrics')
    WHERE list_contains(_names_of(metric), name)
) AS v
JOIN (
    FROM _stored('trial_series')
    JOIN _names_chosen(metric) USING (run, trial, name)
    JOIN (SELECT run, trial, _trial FROM query_table(tbl)) USING (run, trial)
) AS s USING (series_id)
WHERE v.iteration BETWEEN s.from_iteration AND s.to_iteration;

-- The same, and also the values that are in no series: what an earlier release stored, and what episodes supply.
CREATE OR REPLACE TEMP MACRO _values_of(metric, tbl) AS TABLE
FROM _series_values(metric, tbl)
UNION ALL
SELECT _trial, m.iteration, n.shift + n.sign * m.value, NULL, m.name
FROM _stored('trainer_metrics') AS m
JOIN _trial_of AS t USING (source_id)
JOIN _names_chosen(metric) AS n ON n.run = t.run AND n.trial = t.trial AND n.name = m.name
JOIN query_table(tbl) AS c ON c.run = t.run AND c.trial = t.trial
WHERE m.series_id IS NULL
UNION ALL
SELECT _trial, e.iteration, e.value, NULL, NULL
FROM _episode_signals AS e JOIN query_table(tbl) USING (run, trial)
WHERE e.signal = metric
UNION ALL
SELECT _trial, iteration, value, NULL, NULL FROM _episode_parts(metric) JOIN query_table(tbl) USING (run, trial);

-- The trials of tbl, numbered, each with the number of its group.
CREATE OR REPLACE TEMP MACRO _numbered_trials("by", tbl) AS TABLE
SELECT *, row_number() OVER (ORDER BY run, trial) AS _trial, hash(*COLUMNS(['_all'] || "by")) AS _group
FROM (SELECT true AS _all, * FROM query_table(tbl));

CREATE OR REPLACE TEMP MACRO logged_values(metric) AS TABLE
WITH _every_trial AS MATERIALIZED (
    SELECT run, trial, row_number() OVER () AS _trial
    FROM (SELECT run, trial FROM _stored('trials') UNION SELECT run, trial FROM _trial_of WHERE trial IS NOT NULL)
)
SELECT run, trial, iteration, value, elapsed_s, name
FROM _values_of(metric, '_every_trial') JOIN _every_trial USING (_trial);

COMMENT ON MACRO TABLE logged_values IS 'The values of a signal, a logged name or a part of the reward: run, trial, iteration, value, elapsed_s and name, as in signals.';

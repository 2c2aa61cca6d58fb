-- needs: _stored _trial_of signal_names _signal_words

-- The names that each trial logged. What an earlier release stored has no series.
CREATE OR REPLACE TEMP TABLE _trial_names AS
SELECT run, trial, name, sum(points) AS points
FROM (
    SELECT run, trial, name, points FROM _stored('trial_series')
    UNION ALL
    SELECT m.run, t.trial, m.name, 1 FROM _stored('trainer_metrics') AS m JOIN _trial_of AS t USING (source_id)
    WHERE m.series_id IS NULL
)
GROUP BY ALL;

-- The words of each logged name.
CREATE OR REPLACE TEMP TABLE _name_words AS SELECT name, _words_of(name) AS words FROM (SELECT DISTINCT name FROM _trial_names);

-- The one logged name that stands for a signal in a trial, so that three loggers do not triple its points.
-- `rivals` are the names that fit as well through a *, such as the scores of several validation sets.
-- The signal is shift + sign * the logged value.
CREATE OR REPLACE TEMP TABLE _signal_choices AS
WITH spellings AS MATERIALIZED (
    SELECT name, _plain_name(name) AS plain, _unsectioned(plain) AS unsectioned FROM _name_words
),
patterns AS MATERIALIZED (SELECT *, _plain_name(name) AS pattern FROM signal_names),
fitting AS (
    SELECT s.name, p.* EXCLUDE (name),
        -- SB3's train/loss is its total loss. Only a bare `loss` goes before the policy's.
        if(p.priority = 1 AND p.signal = 'loss' AND s.plain <> 'loss', 999, p.priority) AS place, 0 AS shift
    FROM spellings AS s JOIN patterns AS p ON s.plain GLOB p.pattern OR s.unsectioned GLOB p.pattern
    UNION ALL BY NAME
    SELECT name, signal, priority, priority AS place, words AS pattern, is_complement AS negated,
        is_complement::INTEGER AS shift
    FROM _name_words JOIN _signal_words USING (words)
),
candidates AS (
    SELECT l.run, l.trial, f.signal, l.name, l.points, f.priority, f.place, f.pattern, f.shift,
        f.negated AND other.name IS NULL AS negated, l.name = f.signal AS is_exact
    FROM _trial_names AS l
    JOIN fitting AS f ON f.name = l.name AND (f.run IS NULL OR f.run = l.run)
    LEFT JOIN _trial_names AS other ON other.run = l.run AND other.trial = l.trial AND other.name = f.unless_beside
)
SELECT run, trial, signal, name, priority, if(negated, -1, 1) AS sign, shift,
    if(contains(pattern, '*'), count(*) OVER (PARTITION BY run, trial, signal, place) - 1, 0) AS rivals
FROM candidates
QUALIFY row_number() OVER (PARTITION BY run, trial, signal ORDER BY place, is_exact DESC, points DESC, name) = 1;

-- signal_names for these runs, with the logged names that each one chose, and in how many trials.
-- The names that were known by their words follow.
CREATE OR REPLACE TEMP MACRO _signal_mapping(runs) AS TABLE
SELECT n.signal, n.name, n.priority, n.negated, count(c.trial) AS trials,
    list(DISTINCT c.name ORDER BY c.name) FILTER (c.name IS NOT NULL) AS logged_as
FROM signal_names AS n
LEFT JOIN (FROM _signal_choices WHERE list_contains(runs, run)) AS c
    ON c.signal = n.signal AND c.priority = n.priority AND c.run = coalesce(n.run, c.run)
WHERE n.run IS NULL OR list_contains(runs, n.run)
GROUP BY n.signal, n.name, n.priority, n.negated
UNION ALL
SELECT signal, if(shift = 1, '1 - ' || name, name) AS name, priority, false, count(*), [name]
FROM _signal_choices
WHERE priority >= 1000 AND list_contains(runs, run)
GROUP BY signal, _signal_choices.name, priority, shift
ORDER BY signal, priority, name;

-- needs: _stored _signal_choices signal_names

-- The logged means of parts of the reward. TRL has rewards/NAME/mean, and its older versions rewards/NAME, where DPO's
-- rewards/chosen is no part. In a home-made name such as format_reward, only a word that is known for a part counts.
CREATE OR REPLACE TEMP TABLE _logged_parts AS
WITH named AS (
    SELECT name, string_split(words, ' ') AS said,
        regexp_extract(name, '^(?:train/|eval[_/])?rewards/(.+)/mean$', 1) AS of_trl,
        regexp_extract(name, '^(?:train/|eval[_/])?rewards/([^/]+_(?:reward|reward_func|reward_fn|func))$', 1) AS of_older_trl,
        list_filter(said, lambda word: word NOT IN ('reward', 'eval')) AS others
    FROM _name_words
    WHERE contains(words, 'reward')
),
parts AS (
    SELECT name, if(of_trl || of_older_trl <> '', starts_with(name, 'eval'), list_contains(said, 'eval')) AS is_held_out,
        CASE
            WHEN of_trl <> '' THEN of_trl
            WHEN of_older_trl <> '' AND NOT regexp_matches(of_older_trl, '^(mean|avg|std|min|max|best|total|episode)_reward$')
                THEN of_older_trl
            WHEN len(others) = 1 AND list_contains(said, 'reward') AND others[1] IN (
                'accuracy', 'answer', 'correct', 'correctness', 'outcome', 'task', 'format', 'length', 'style',
                'reasoning', 'process', 'tool', 'judge', 'helpfulness', 'safety'
            ) THEN others[1]
        END AS part
    FROM named
)
SELECT run, trial, name, points, is_held_out, part FROM _trial_names JOIN parts USING (name) WHERE part IS NOT NULL;

-- The names by which a part of the reward can be asked for: NAME or part.NAME, each also after validation_.
-- A signal keeps its name. Lower is better for a part that counts against the reward; NULL if no weight tells.
CREATE OR REPLACE TEMP TABLE _part_metrics AS
WITH parts AS (
    SELECT part, CASE WHEN max(weight) < 0 THEN true WHEN min(weight) > 0 THEN false END AS is_lower_better
    FROM (SELECT part, weight FROM _stored('reward_parts') UNION ALL SELECT part, NULL FROM _logged_parts)
    GROUP BY part
)
SELECT prefix || part AS metric, part, starts_with(prefix, 'validation_') AS is_held_out, is_lower_better
FROM parts, unnest(['', 'part.', 'validation_', 'validation_part.']) AS _(prefix)
WHERE prefix || part NOT IN (SELECT signal FROM signal_names)
QUALIFY row_number() OVER (PARTITION BY prefix || part ORDER BY len(prefix)) = 1;

-- _signal_choices, and the same for the parts. A trial that logged the very name that is asked for has that one.
CREATE OR REPLACE TEMP TABLE _metric_choices AS
SELECT run, trial, signal AS metric, name, sign, shift, rivals FROM _signal_choices
UNION ALL
SELECT run, trial, metric, first(name ORDER BY name <> metric, points DESC, name), 1, 0, 0
FROM (
    SELECT run, trial, metric, name, points FROM _logged_parts JOIN _part_metrics USING (part, is_held_out)
    UNION ALL
    SELECT run, trial, metric, name, points FROM _trial_names JOIN _part_metrics ON metric = name
)
GROUP BY run, trial, metric;

SET VARIABLE _directions_of_parts = (SELECT map_from_entries(list((metric, is_lower_better))) FROM _part_metrics);

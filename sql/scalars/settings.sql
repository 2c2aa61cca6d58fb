-- needs: _stored _trial_of trials params

-- Returns of different envs are not on one scale. The env is a label, else a param, else that of the trial's episodes,
-- else a Gymnasium id such as CartPole-v1 in its name.
CREATE OR REPLACE TEMP VIEW _trial_envs AS
WITH labelled AS (
    SELECT run, trial, env FROM (FROM _stored('trials') UNION ALL BY NAME SELECT NULL::VARCHAR AS env WHERE false)
),
configured AS (
    SELECT run, trial, arg_min(value, (name LIKE '%task%', len(name), name)) AS env
    FROM params
    WHERE regexp_full_match(
        name, '(?i)((args|config)\.)?((env|environment|gym|task)([._](id|name))?|env\.(env_id|env_name))'
    )
    GROUP BY run, trial
),
played AS (
    SELECT t.run, t.trial, string_agg(DISTINCT e.env, ', ' ORDER BY e.env) AS env
    FROM (SELECT DISTINCT run, source, env FROM _stored('episodes') WHERE env IS NOT NULL AND group_id IS NULL) AS e
    JOIN _trial_of AS t USING (run, source)
    GROUP BY t.run, t.trial
)
SELECT run, trial,
    coalesce(l.env, c.env, p.env, nullif(regexp_extract(trial, '[A-Z][a-z][A-Za-z0-9]*-v\d+'), '')) AS env
FROM (SELECT run, trial FROM _stored('trials') UNION SELECT run, trial FROM _trial_of WHERE trial IS NOT NULL)
LEFT JOIN labelled AS l USING (run, trial)
LEFT JOIN configured AS c USING (run, trial)
LEFT JOIN played AS p USING (run, trial);

-- Whether a param says which job this is, or where and when it ran, rather than how it trained. `words` is its name
-- in lower case, with underscores between the words. The path of a model or a dataset is a choice like any other.
CREATE OR REPLACE TEMP MACRO _is_incidental(words) AS
    regexp_matches(words, '(^|_)(seeds?(_(id|idx|index|value|offset))?|random_state|rng|rep|repeat|replicate)$')
    OR regexp_matches(words, '^(seed|wandb|mlflow|comet|neptune|hydra|slurm|git)_')
    OR regexp_full_match(words, '((args|config|logger|logging|meta)_)?(name|id|group|tags?|notes?|comment|run|trial|time)')
    OR regexp_matches(words, '(^|_)(run|exp|experiment|job|trial|project|sweep|hub_model|log|tb_log)_(name|id|tag|group|num|number|idx|index)$')
    OR regexp_matches(words, '(^|_)(timestamp|date|datetime|(start|end|launch|creation)_time|(created|started)(_at)?)$')
    OR regexp_matches(words, '(^|_)(uuid|pid|host|hostname|port|device|gpu|gpu_id|local_rank|command|cmd|argv)$')
    OR regexp_matches(words, '(dir|directory|folder|path|(^|_)(file|filename|output|out|tensorboard_log|resume_from_checkpoint))$')
        AND NOT (regexp_matches(words, 'model|data|pretrain') AND NOT regexp_matches(words, 'save|out|log|cache|data_?dir'));

CREATE OR REPLACE TEMP MACRO varying_params(tbl := 'trials') AS TABLE
WITH _given AS MATERIALIZED (
    -- An object is printed with its address, which differs between equal jobs.
    SELECT run, trial, name, regexp_replace(value, ' at 0x[0-9a-fA-F]+', '', 'g') AS value
    FROM params SEMI JOIN query_table(tbl) USING (run, trial)
),
_configured AS (SELECT count(DISTINCT (run, trial)) AS _trials FROM _given),
_names AS (
    SELECT name, count(*) AS _having, count(DISTINCT value) + (count(value) < count(*))::INTEGER AS _values,
        lower(regexp_replace(regexp_replace(name, '([a-z])([A-Z])', '\1_\2', 'g'), '[^A-Za-z0-9]+', '_', 'g')) AS _words
    FROM _given
    GROUP BY name
    HAVING _values > 1 OR count(value) BETWEEN 1 AND (FROM _configured) - 1
),
-- Whatever its name, a text that no two trials share is incidental if it holds a date, a Unix time or a long id.
_stamped AS (
    SELECT name FROM _given SEMI JOIN (FROM _names WHERE _values = _having AND _values > 1) USING (name)
    GROUP BY name
    HAVING bool_and(regexp_matches(value, '20\d\d-?[01]\d-?[0-3]\d[T _-]|^[0-9a-f-]{24,}$|(^|_)1\d{9}(\.\d+)?$'))
)
SELECT run, trial, name, value, _values > 1 AS has_other_values,
    NOT _is_incidental(_words) AND name NOT IN (FROM _stamped) AS is_setting
FROM _given JOIN _names USING (name);

CREATE OR REPLACE TEMP VIEW settings AS
WITH described AS (
    SELECT run, trial, string_agg(name || '=' || value, ', ' ORDER BY name) AS setting
    FROM varying_params() WHERE is_setting
    GROUP BY run, trial
)
SELECT run, trial, e.env, if(EXISTS (FROM described), d.setting, t.family) AS setting
FROM trials AS t JOIN _trial_envs AS e USING (run, trial) LEFT JOIN described AS d USING (run, trial);

COMMENT ON MACRO TABLE varying_params IS 'The params that differ between the trials of tbl: run, trial, name and value as in params; has_other_values, which is false if the trials differ only in whether they have it; and is_setting, which is false for seeds, names, paths and times.';
COMMENT ON VIEW settings IS 'One row per trial, with what tells it from the store''s other trials.';
COMMENT ON COLUMN settings.run IS 'The run.';
COMMENT ON COLUMN settings.trial IS 'The trial.';
COMMENT ON COLUMN settings.env IS 'From its label, else its params, else its episodes, else its name. NULL if none tells.';
COMMENT ON COLUMN settings.setting IS 'Its params that differ, less seeds, names, paths and times, as in lr=0.001, gamma=0.9. Where none differ, its family. NULL if it has none of them.';

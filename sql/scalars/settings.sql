-- needs: _stored _trial_of _signal_choices trials params

-- Returns of different envs are not on one scale. The env is a label, else a param, else that of the trial's episodes,
-- else a Gymnasium id such as CartPole-v1 in its name or in that of its reward.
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
SELECT run, trial, coalesce(
    l.env, c.env, p.env, nullif(regexp_extract(concat_ws(' ', trial, r.name), '[A-Z][a-z][A-Za-z0-9]*-v\d+'), '')
) AS env
FROM (SELECT run, trial FROM _stored('trials') UNION SELECT run, trial FROM _trial_of WHERE trial IS NOT NULL)
LEFT JOIN labelled AS l USING (run, trial)
LEFT JOIN configured AS c USING (run, trial)
LEFT JOIN played AS p USING (run, trial)
LEFT JOIN (FROM _signal_choices WHERE signal = 'reward') AS r USING (run, trial);

-- Whether a param says which job this is, or where and when it ran, rather than how it trained. `words` is its name
-- in lower case, with underscores between the words. The path of a model or a dataset is a choice like any other.
CREATE OR REPLACE TEMP MACRO _is_incidental(words) AS
    regexp_matches(words, '(^|_)(seeds?(_(id|idx|index|value|offset))?|random_state|rng|rep|repeat|replicate)$')
    OR regexp_matches(words, '^(seed|wandb|mlflow|comet|neptune|hydra|slurm|git)_')
    OR regexp_full_match(words, '((args|config|logger|logging|meta)_)?(name|id|group|tags?|notes?|comment|run|trial|time)')
    OR regexp_matches(words, '(^|_)(run|exp|experiment|job|trial|project|sweep|hub_model|log|tb_log)_(name|id|tag|group|num|number|idx|index)$')
    OR regexp_matches(words, '(^|_)(timestamp|date|datetime|(start|end|launch|creation)_time|(created|started)(_at)?)$')
    OR regexp_matches(words, '(^|_)(uuid|pid|host|hostname|port|device|gpu|gpu_id|local_rank|command|cmd|argv)$')
    OR regexp_matches(words, '(^|_)(save|log|logging|print|checkpoint|eval)_(freq|frequency|interval|every|steps)$')
    OR regexp_matches(words, '(^|_)(cuda|verbose|track|capture_video|save_model)$')
    OR regexp_matches(words, '(dir|directory|folder|path|(^|_)(file|filename|output|out|tensorboard_log|resume_from_checkpoint))$')
        AND NOT (regexp_matches(words, 'model|data|pretrain') AND NOT regexp_matches(words, 'save|out|log|cache|data_?dir'));

-- An object is printed with its address, which differs between equal jobs.
CREATE OR REPLACE TEMP MACRO _without_address(text) AS
    if(contains(text, ' at 0x'), regexp_replace(text, ' at 0x[0-9a-fA-F]+', '', 'g'), text);

-- The params that differ between trials of one scope. tbl has run, trial and _scope.
CREATE OR REPLACE TEMP MACRO _varying_names(tbl) AS TABLE
WITH _given AS MATERIALIZED (
    SELECT _scope, run, trial, name, p.value FROM params AS p JOIN query_table(tbl) USING (run, trial)
),
_configured AS (SELECT _scope, count(DISTINCT hash(run, trial)) AS _trials FROM _given GROUP BY _scope),
_spread AS (
    SELECT _scope, name, count(*) AS _having, count(_value) AS _known,
        count(DISTINCT _value) + if(_known < _having, 1, 0) AS _values,
        -- Whatever its name, a text that no two trials share is incidental if it has a date, a Unix time or a long id.
        _values = _having AND _values > 1
            AND regexp_matches(min(_value), '20\d\d-?[01]\d-?[0-3]\d[T _-]|^[0-9a-f-]{24,}$|(^|_)1\d{9}\.\d+$|_1\d{9}$')
            AS _is_stamped,
        -- CleanRL has one script for each algorithm, and only exp_name, also in the folder's name, says which ran.
        name = 'exp_name' AND bool_and(contains(trial, '__' || _value || '__')) AS _is_script
    FROM (SELECT *, _without_address(value) AS _value FROM _given)
    GROUP BY _scope, name
)
SELECT _scope, name, _values > 1 AS has_other_values,
    _is_script OR NOT _is_stamped AND NOT _is_incidental(
        lower(regexp_replace(regexp_replace(name, '([a-z])([A-Z])', '\1_\2', 'g'), '[^A-Za-z0-9]+', '_', 'g'))
    ) AS is_setting
FROM _spread JOIN _configured USING (_scope)
WHERE _values > 1 OR _known BETWEEN 1 AND _trials - 1;

CREATE OR REPLACE TEMP MACRO varying_params(tbl := 'trials') AS TABLE
WITH _as_one AS (SELECT run, trial, 0 AS _scope FROM query_table(tbl))
SELECT run, trial, name, value, has_other_values, is_setting
FROM params SEMI JOIN _as_one USING (run, trial) JOIN _varying_names('_as_one') USING (name);

-- What makes up the setting of each trial in tbl, which has run, trial and env: its params that differ within its env.
CREATE OR REPLACE TEMP MACRO _setting_params(tbl) AS TABLE
WITH _by_env AS MATERIALIZED (SELECT run, trial, coalesce(env, '') AS _scope FROM query_table(tbl))
SELECT run, trial, name, _without_address(value) AS value, has_other_values
FROM params JOIN _by_env USING (run, trial) JOIN _varying_names('_by_env') USING (_scope, name)
WHERE is_setting;

CREATE OR REPLACE TEMP VIEW settings AS
WITH described AS (
    SELECT run, trial, string_agg(name || '=' || coalesce(value, 'null'), ', ' ORDER BY name) AS setting
    FROM _setting_params('_trial_envs')
    GROUP BY run, trial
),
facts AS (
    SELECT run, trial, e.env, t.family, d.setting, (run, trial) IN (SELECT (run, trial) FROM params) AS has_params
    FROM trials AS t JOIN _trial_envs AS e USING (run, trial) LEFT JOIN described AS d USING (run, trial)
)
SELECT run, trial, env, if(has_params AND count(setting) OVER (PARTITION BY env) > 0, setting, family) AS setting
FROM facts;

COMMENT ON MACRO TABLE varying_params IS 'The params that differ between the trials of tbl: run, trial, name and value as in params; has_other_values, which is false if the trials differ only in whether they have it; and is_setting, which is false for seeds, names, paths and times.';
COMMENT ON VIEW settings IS 'One row per trial, with what tells it from the store''s other trials.';
COMMENT ON COLUMN settings.run IS 'The run.';
COMMENT ON COLUMN settings.trial IS 'The trial.';
COMMENT ON COLUMN settings.env IS 'From its label, else its params, else its episodes, else its name. NULL if none tells.';
COMMENT ON COLUMN settings.setting IS 'Its params that differ within its env, less seeds, names, paths and times, as in lr=0.001, gamma=0.9. Where none differ, or it has no params, its family. NULL if it has params, but none of those.';

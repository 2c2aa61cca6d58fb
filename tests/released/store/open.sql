-- Opens this rollscope store in the stock DuckDB shell:
--     cd STORE && duckdb -init open.sql        or        ROLLSCOPE_STORE=STORE duckdb -init STORE/open.sql
-- It shows the store as it is now. To see later commits, run: .read open.sql
-- Every commit keeps this file current, so edits are lost.

SET VARIABLE _store_id = '33d7a34eb3835e12';
-- A script cannot ask where it is. The store is the current folder or $ROLLSCOPE_STORE, whichever has this store's id.
SET VARIABLE _found = (
    SELECT arg_min({'root': parse_dirpath(filename), 'manifest': content}, filename <> './manifest.json')
    FROM read_text([
        './manifest.json',
        regexp_replace(coalesce(nullif(getenv('ROLLSCOPE_STORE'), ''), '.'), '([\[*?])', '[\1]', 'g')
            || '/manifest.json'
    ])
    WHERE contains(content, getvariable('_store_id'))
);
SET VARIABLE _manifest = CASE
    WHEN getvariable('_found') IS NULL
        THEN error('Start duckdb in the folder of this open.sql, or set ROLLSCOPE_STORE to that folder.')
    ELSE getvariable('_found').manifest
END;
SET VARIABLE _root = getvariable('_found').root;

-- Sums whose last digit does not depend on the order of rows, and so not on the number of threads.

-- x rounded to a whole number, and to a multiple of 2^-26, by adding and subtracting 1.5 * 2^52 or 1.5 * 2^26.
CREATE OR REPLACE TEMP MACRO _whole(x) AS (x + 6755399441055744e0) - 6755399441055744e0;
CREATE OR REPLACE TEMP MACRO _coarse(x) AS (x + 100663296e0) - 100663296e0;

-- Values on a coarse grid add up exactly, and what the grids leave over is too small for its rounding to show.
-- Each x counts n times.
CREATE OR REPLACE TEMP MACRO _sum(x, n := 1) AS
    fsum(_whole(x) * n) + (sum(_coarse(x - _whole(x)) * n) + fsum(((x - _whole(x)) - _coarse(x - _whole(x))) * n));

-- The population standard deviation of the n values in a list. Their squared deviations are added as integers.
CREATE OR REPLACE TEMP MACRO _std(xs, n, mean, zoom) AS
    sqrt(list_aggregate([((x - mean) * zoom * ((x - mean) * zoom))::BIGINT FOR x IN xs], 'sum') / n) / zoom;

-- The power of two that brings a range to at most 2^30.
CREATE OR REPLACE TEMP MACRO _zoom(range) AS pow(2, 30 - least(1023, ceil(log2(greatest(range, 1e-290)))));

-- The rows of a table with one more column, _all, so that `COLUMNS(_keys(by))` is never empty. With no keys there is
-- also one row of NULLs, so that even an empty table has its one group. Count a column, not *.
CREATE OR REPLACE TEMP MACRO _keyed(tbl, "by") AS TABLE
SELECT true AS _all, * FROM query_table(tbl)
UNION ALL BY NAME
SELECT true AS _all WHERE len("by") = 0;

CREATE OR REPLACE TEMP MACRO _keys("by") AS ['_all'] || "by";

-- To tell whether texts differ, bit_and and bit_or of their hashes are several times faster than min and max.
CREATE OR REPLACE TEMP MACRO _hashed(text) AS CASE WHEN text IS NOT NULL THEN hash(text) END;

-- DuckDB orders NaN above every number, so `>=` alone would make it a success.
CREATE OR REPLACE TEMP MACRO succeeded(total_reward, success, success_threshold := NULL) AS
    CASE
        WHEN success_threshold IS NULL THEN success
        ELSE total_reward >= success_threshold::DOUBLE AND NOT isnan(total_reward)
    END;

COMMENT ON MACRO succeeded IS 'Whether an episode succeeded: its return is at least success_threshold (NaN fails) or, with no success_threshold, its own flag. NULL if that is unknown.';

-- needs: _keyed _sum succeeded

CREATE OR REPLACE TEMP MACRO evaluate("by" := [], success_threshold := NULL, tbl := 'episodes') AS TABLE
WITH _rows AS (
    SELECT
        COLUMNS(_keys("by")), length AS _length, length_unit AS _unit, total_reward AS _return,
        terminated AS _terminated, truncated AS _truncated, done AS _done,
        CASE WHEN isfinite(total_reward) THEN total_reward END AS _reward,
        succeeded(total_reward, success, success_threshold) AS _success,
        _hashed(length_unit) AS _unit_hash
    FROM (SELECT true AS _all, * FROM query_table(tbl))
),
_sums AS (
    SELECT
        -- The keys alone. With none, nothing is grouped, which is faster and gives a row also for no episodes.
        * EXCLUDE (_all, _length, _unit, _return, _terminated, _truncated, _done, _reward, _success, _unit_hash),
        count(*) AS _n,
        sum(_length)::BIGINT AS _steps, count(_length) AS _lengths,
        any_value(_unit) AS _a_unit, bit_and(_unit_hash) <> bit_or(_unit_hash) AS _mixed,
        count(_return) AS _returns, count(_reward) AS _finite,
        _sum(_reward) AS _total, max(_reward) AS _best, min(_reward) AS _worst, median(_reward) AS _median,
        list(_reward) AS _rewards,
        sum(_terminated)::BIGINT AS _terminations, count(_terminated) AS _terminated_known,
        sum(_truncated)::BIGINT AS _truncations, count(_truncated) AS _truncated_known,
        sum(_done)::BIGINT AS _endings, count(_done) AS _done_known,
        sum(_success)::BIGINT AS _successes, count(_success) AS _success_known
    FROM _rows
    GROUP BY ALL
),
_groups AS (
    SELECT true AS _all, *, _n = 0 AS _empty,
        CASE WHEN _best = _worst THEN _best ELSE _total / _finite END AS _mean, _zoom(_best - _worst) AS _zoom
    FROM _sums
),
_report AS (
    SELECT
        COLUMNS(_keys("by")),
        _n AS episodes,
        CASE WHEN _empty THEN 0 WHEN _mixed THEN NULL ELSE _steps END AS total_steps,
        CASE WHEN _empty THEN 0 ELSE _total END AS total_reward,
        CASE WHEN _empty THEN 0 ELSE _mean END AS mean_reward,
        CASE WHEN _empty THEN 0 ELSE _best END AS best_reward,
        CASE WHEN _empty THEN 0 ELSE _worst END AS worst_reward,
        CASE WHEN _empty THEN 0 ELSE _terminations END AS terminated,
        CASE WHEN _empty THEN 0 ELSE _truncations END AS truncated,
        CASE WHEN _best = _worst THEN 0 WHEN isfinite(_mean) THEN _std(_rewards, _finite, _mean, _zoom) END
            AS std_reward,
        _median AS median_reward,
        CASE WHEN _empty THEN 0 ELSE _done_known - _endings END AS unfinished,
        CASE WHEN _empty OR _returns > 0 THEN _returns - _finite END AS non_finite,
        CASE WHEN _empty THEN 0 ELSE _successes / _success_known END AS success_rate,
        CASE WHEN _mixed THEN 'mixed' ELSE _a_unit END AS length_unit,
        nullif(concat_ws(', ',
            CASE WHEN _lengths NOT IN (0, _n) THEN 'total_steps' END,
            CASE WHEN _returns NOT IN (0, _n) THEN 'total_reward' END,
            CASE WHEN _terminated_known NOT IN (0, _n) THEN 'terminated' END,
            CASE WHEN _truncated_known NOT IN (0, _n) THEN 'truncated' END,
            CASE WHEN _done_known NOT IN (0, _n) THEN 'unfinished' END,
            CASE WHEN _success_known NOT IN (0, _n) THEN 'success_rate' END
        ), '') AS partly_known
    FROM _groups
)
SELECT * EXCLUDE (_all) FROM _report ORDER BY ALL;

CREATE OR REPLACE TEMP MACRO success_rate(success_threshold := NULL, "by" := [], tbl := 'episodes') AS TABLE
SELECT COLUMNS("by" || ['episodes', 'success_rate']) FROM evaluate("by", success_threshold, tbl);

COMMENT ON MACRO TABLE evaluate IS 'The evaluation report, one row per group of the columns listed in by: episodes, total_steps, total_reward, mean_reward, best_reward, worst_reward, terminated, truncated, std_reward (population), median_reward, unfinished, non_finite, success_rate, length_unit, and partly_known, which names the figures that only some of the episodes tell. tbl names a view or CTE of episodes.';
COMMENT ON MACRO TABLE success_rate IS 'The episodes and success_rate of evaluate.';

CREATE OR REPLACE TEMP MACRO is_validation(split) AS coalesce(regexp_matches(split, '^(?i)(val|eval|test|dev)'), false);

COMMENT ON MACRO is_validation IS 'Whether a split is held out from training: its name starts with val, eval, test or dev.';

CREATE OR REPLACE TEMP MACRO iteration_window(iteration, size) AS
    CASE WHEN iteration < 1 THEN iteration ELSE (iteration - 1) // size * size + 1 END;

COMMENT ON MACRO iteration_window IS 'The first iteration of the window that an iteration is in: 1, size + 1, and so on. Iteration 0 stays by itself.';

-- Reads one of the manifest's tables. The variables _root and _manifest are set by whoever opens the store.

SET autoinstall_known_extensions = false;

-- Escaped, because DuckDB takes every path for a glob: `st[1]/a.parquet` would read `st1/a.parquet`.
SET VARIABLE _folder = regexp_replace(getvariable('_root'), '([\[*?])', '[\1]', 'g') || '/';

SET VARIABLE _tables = (
    WITH manifest AS (
        SELECT from_json(getvariable('_manifest'), '{
            "columns": [{"table": "VARCHAR", "name": "VARCHAR", "type": "VARCHAR"}],
            "files": [{"table": "VARCHAR", "path": "VARCHAR"}]
        }') AS m
    )
    SELECT map_from_entries([
        (name, {
            'files': [
                getvariable('_folder') || path
                FOR path IN coalesce(nullif([f.path FOR f IN m.files IF f."table" = name], []), ['empty.parquet'])
            ],
            'columns': map_from_entries([
                (c.name, {'name': c.name, 'type': c.type, 'default_value': NULL::VARCHAR})
                FOR c IN m.columns IF c."table" = name
            ])
        })
        FOR name IN list_distinct([c."table" FOR c IN m.columns])
    ])
    FROM manifest
);

-- Without hive_partitioning = false, a store under `run=7/` would have that run. Without can_have_nan, filters
-- trust statistics that leave NaN out.
CREATE OR REPLACE TEMP MACRO _stored(name) AS TABLE
FROM read_parquet(
    getvariable('_tables')[name].files,
    schema = getvariable('_tables')[name].columns, hive_partitioning = false, can_have_nan = true
);

-- needs: _stored

CREATE OR REPLACE TEMP VIEW sources AS
SELECT run, source, source_id, reader, paths, fingerprint, bytes, modified, rows, episodes, skipped_rows, is_partial,
    warnings, names
FROM _stored('sources');

COMMENT ON VIEW sources IS 'One row per ingested source: a file, a dataset, or files that share episodes.';
COMMENT ON COLUMN sources.run IS 'The run that it belongs to.';
COMMENT ON COLUMN sources.source IS 'Its path below the ingested folder. Unique in the run.';
COMMENT ON COLUMN sources.source_id IS 'Its number, unique in the store.';
COMMENT ON COLUMN sources.reader IS 'The reader that read it.';
COMMENT ON COLUMN sources.paths IS 'Where it was read from. Empty for generated or recorded data.';
COMMENT ON COLUMN sources.fingerprint IS 'A digest of the names, sizes and modification times of its files.';
COMMENT ON COLUMN sources.bytes IS 'Its size on disk. NULL if it was never a file.';
COMMENT ON COLUMN sources.modified IS 'When it was last written, in UTC. NULL for generated data.';
COMMENT ON COLUMN sources.rows IS 'Its steps or, if it has none, its rows in other tables.';
COMMENT ON COLUMN sources.episodes IS 'Its episodes.';
COMMENT ON COLUMN sources.skipped_rows IS 'Bad rows left out under --skip-bad-rows.';
COMMENT ON COLUMN sources.is_partial IS 'Bad rows, a torn line or broken events were left out of it.';
COMMENT ON COLUMN sources.warnings IS 'What was unusual about it.';
COMMENT ON COLUMN sources.names IS 'The distinct task, micro-batch, range, folder and metric names in it.';

-- needs: evaluate sources

CREATE OR REPLACE TEMP MACRO learning_curve("by" := [], along := 'iteration', tbl := 'episodes') AS TABLE
WITH _placed AS MATERIALIZED (
    SELECT episode_id, run, source, seed, length, length_unit, total_reward, terminated, truncated, done, success,
        _series, _x
    FROM (
        SELECT *, hash(*COLUMNS(_keys("by"))) AS _series, COLUMNS([along]) AS _x
        FROM (SELECT true AS _all, * FROM query_table(tbl))
    )
    WHERE _x IS NOT NULL AND isfinite(total_reward)
),
-- A seed that resets one episode says nothing of how training varies. Minari's are such, unless a label replaced them.
_reset_seeded AS (
    SELECT _series FROM _placed SEMI JOIN (FROM sources WHERE reader = 'minari') USING (run, source)
    GROUP BY _series, run, source
    HAVING min(seed) < max(seed)
),
_seeded AS (
    SELECT _series FROM _placed ANTI JOIN _reset_seeded USING (_series)
    GROUP BY _series
    HAVING count(seed) = count(*) AND count(DISTINCT seed) BETWEEN 2 AND count(*) // 2
),
_units AS (SELECT *, if(_series IN (FROM _seeded), seed, NULL) AS _seed FROM _placed),
_points AS (
    SELECT _series, _x, sum(episodes)::BIGINT AS _episodes, nullif(count(_seed), 0) AS _seeds,
        _sum(mean_reward) / count(*) AS _mean, min(mean_reward) AS _least, max(mean_reward) AS _most,
        min(greatest(mean_reward - std_reward, worst_reward)) AS _below,
        max(least(mean_reward + std_reward, best_reward)) AS _above
    FROM evaluate(['_series', '_x', '_seed'], tbl := '_units')
    GROUP BY ALL
),
_names AS (
    SELECT DISTINCT COLUMNS(_keys("by")), hash(*COLUMNS(_keys("by"))) AS _series
    FROM (SELECT true AS _all, * FROM query_table(tbl))
),
_curve AS (
    SELECT
        COLUMNS(_keys("by")), _x AS x, _mean AS mean_reward,
        CASE WHEN _seeds > 1 THEN _least WHEN _seeds IS NULL AND _episodes > 1 THEN _below END AS low,
        CASE WHEN _seeds > 1 THEN _most WHEN _seeds IS NULL AND _episodes > 1 THEN _above END AS high,
        if(_seeds IS NULL, 'episodes', 'seeds') AS band, _seeds AS seeds, _episodes AS episodes
    FROM _points JOIN _names USING (_series)
)
SELECT * EXCLUDE (_all) FROM _curve ORDER BY ALL;

COMMENT ON MACRO TABLE learning_curve IS 'Finite returns at each value x of the column along: mean_reward, a band from low to high, seeds and episodes. Where a group has several seeds, band is seeds: the mean of the seeds'' means, from the lowest to the highest. Otherwise it is episodes: one standard deviation each way, cut at the worst and best return. The band is NULL at a point with one seed or episode, and is no confidence interval. Seeds that reset single episodes do not count.';

-- needs: _keyed

CREATE OR REPLACE TEMP MACRO length_histogram(buckets := 10, width := 1, "by" := [], tbl := 'episodes') AS TABLE
WITH _filled AS (
    SELECT
        COLUMNS(_keys("by")), count(*) AS _count, bit_and(_unit) AS _unit_and, bit_or(_unit) AS _unit_or,
        CASE WHEN length IS NULL THEN -1 ELSE least(length // greatest(width, 1), greatest(buckets - 1, 0)) END
            AS _bucket
    FROM (SELECT *, _hashed(length_unit) AS _unit FROM _keyed(tbl, "by"))
    GROUP BY ALL
),
_counts AS (
    SELECT
        COLUMNS(_keys("by")), map(list(_bucket), list(_count)) AS _by_bucket,
        CASE
            WHEN width < 1 THEN error('The width of a length bucket is at least 1.')
            WHEN bit_and(_unit_and) <> bit_or(_unit_or)
                THEN error('The lengths are in different units. Add length_unit to by.')
            ELSE true
        END AS _sound
    FROM _filled
    GROUP BY ALL
),
_histogram AS (
    SELECT
        COLUMNS(_keys("by")),
        _bucket AS bucket,
        _bucket * width AS "lower",
        CASE WHEN _bucket < buckets - 1 THEN (_bucket + 1) * width END AS "upper",
        coalesce(_by_bucket[_bucket], 0)::BIGINT AS count
    FROM _counts, range(greatest(buckets, 0)) AS _(_bucket)
    WHERE _sound
)
SELECT * EXCLUDE (_all) FROM _histogram ORDER BY ALL;

COMMENT ON MACRO TABLE length_histogram IS 'Lengths in buckets of width: bucket, lower, upper (exclusive), count, empty buckets included. The last bucket takes the overflow, so its upper is NULL. buckets <= 0 gives no rows.';

-- needs: _stored sources

-- An SB3 monitor file lists one worker's episodes as they ended. Workers step together but end different numbers of
-- episodes, so it is their steps that line up.
CREATE OR REPLACE TEMP VIEW _monitor_progress AS
SELECT episode_id, (sum(length) OVER (PARTITION BY run, source ORDER BY episode_id))::BIGINT AS _worker_steps
FROM _stored('episodes') SEMI JOIN (FROM sources WHERE reader = 'sb3-monitor') USING (run, source)
WHERE iteration IS NULL;

-- needs: _keyed

CREATE OR REPLACE TEMP MACRO reward_histogram(
    "lower" := NULL, "upper" := NULL, buckets := 10, "by" := [], tbl := 'episodes'
) AS TABLE
WITH _data AS (
    SELECT
        coalesce("lower"::DOUBLE, min(total_reward), least(0, "upper"::DOUBLE - 1)) AS _least,
        coalesce("upper"::DOUBLE, max(total_reward), _least + 1) AS _most
    FROM query_table(tbl)
    WHERE ("lower" IS NULL OR "upper" IS NULL) AND isfinite(total_reward)
),
-- Where the data alone would close the range, it is opened, so that equal returns still show up.
_bounds AS (
    SELECT _least - if("lower" IS NULL, _margin, 0) AS _lower, _most + if("upper" IS NULL, _margin, 0) AS _upper
    FROM (SELECT *, if(_least = _most, greatest(0.5, abs(_least) * 1e-9), 0) AS _margin FROM _data)
),
-- Halving changes no digit, and keeps a range of more than 1e308 finite.
_edges AS (
    SELECT *, _upper > _lower AND buckets > 0 AS _is_open, _lower / 2 AS _half_lower,
        if(isfinite(_upper - _lower), (_upper - _lower) / buckets, _upper / buckets - _lower / buckets) / 2
            AS _half_width
    FROM _bounds
),
_placed AS (
    SELECT
        COLUMNS(_keys("by")),
        -- least() skips NULL and puts NaN last, so such returns must be kept from it.
        CASE WHEN isfinite(total_reward) AND _is_open THEN
            if(total_reward <= _lower, 0, least(trunc((total_reward / 2 - _half_lower) / _half_width), buckets - 1))
        END::INTEGER AS _bucket
    FROM (SELECT true AS _all, * FROM query_table(tbl)), _edges
),
_counts AS (SELECT * EXCLUDE (_all, _bucket), histogram(_bucket) AS _by_bucket FROM _placed GROUP BY ALL),
_histogram AS (
    SELECT
        _counts.* EXCLUDE (_by_bucket),
        _bucket AS bucket,
        2 * (_half_lower + _bucket * _half_width) AS _from,
        if(_bucket = buckets - 1, _upper, 2 * (_half_lower + (_bucket + 1) * _half_width)) AS _to,
        coalesce(_by_bucket[_bucket], 0)::BIGINT AS count
    FROM _counts, _edges, range(greatest(buckets, 0)) AS _(_bucket)
)
SELECT * RENAME (_from AS "lower", _to AS "upper") FROM _histogram ORDER BY ALL;

COMMENT ON MACRO TABLE reward_histogram IS 'Finite returns in equal buckets: bucket, lower, upper, count, empty buckets included. Returns outside the bounds count in the first or last. Bounds left out are the data''s, and all groups share them. buckets <= 0 gives no rows; upper <= lower gives zeros.';

-- needs: _keyed

CREATE OR REPLACE TEMP MACRO top_episodes(n := NULL, percent := NULL, "by" := [], tbl := 'episodes') AS TABLE
WITH _ranked AS (
    SELECT episode_id, total_reward,
        rank() OVER (PARTITION BY _group ORDER BY total_reward DESC) AS _rank,
        row_number() OVER (PARTITION BY _group ORDER BY total_reward DESC, episode_id) AS _position,
        -- In decimals, since 7% of 100 is above 7 in floats.
        coalesce(n, (count(*) OVER (PARTITION BY _group) * (percent::DECIMAL(18,
            6) * 1000000)::HUGEINT + 99999999) // 100000000) AS _wanted
    FROM (SELECT *, hash(*COLUMNS(_keys("by"))) AS _group FROM (SELECT true AS _all, * FROM query_table(tbl)))
    WHERE isfinite(total_reward)
)
SELECT episode_id, total_reward, _position > _wanted AS tied FROM _ranked WHERE _rank <= _wanted;

COMMENT ON MACRO TABLE top_episodes IS 'The episode_id and total_reward of the best n, or best percent (rounded up), in each group, among finite returns. Episodes that equal the last of those are included, with tied = true.';

CREATE OR REPLACE TEMP TABLE _runs AS
SELECT unnest(from_json(getvariable('_manifest') -> 'runs', '[{
    "run": "VARCHAR", "framework": "VARCHAR", "algorithm": "VARCHAR", "backend": "VARCHAR", "config_basis": "VARCHAR",
    "profiled_iterations": ["BIGINT"], "tasks": [{"name": "VARCHAR", "role": "VARCHAR", "task": "VARCHAR"}]
}]'), max_depth := 2);

CREATE OR REPLACE TEMP TABLE _config AS
WITH configs AS (
    SELECT unnest(from_json(getvariable('_manifest') -> 'configs', '[{
        "framework": "VARCHAR", "algorithm": "VARCHAR",
        "tasks": [{
            "roleName": "VARCHAR", "taskName": "VARCHAR", "aliases": ["VARCHAR"], "folders": ["VARCHAR"],
            "microBatches": [{"name": "VARCHAR", "type": "VARCHAR"}]
        }]
    }]'), max_depth := 2)
),
tasks AS (
    SELECT framework, algorithm, unnest(tasks) AS task, unnest(range(len(tasks))) AS task_position,
        unnest([NOT list_contains([later.taskName FOR later IN tasks[i + 1:]], t.taskName) FOR t, i IN tasks])
            AS is_last
    FROM configs
),
entries AS (
    SELECT *, task.microBatches AS entries, unnest(range(greatest(1, len(task.microBatches)))) AS micro_batch_position
    FROM tasks
)
SELECT
    framework, algorithm, task.roleName AS role, task.taskName AS task,
    entries[micro_batch_position + 1].name AS micro_batch,
    entries[micro_batch_position + 1].type AS micro_batch_type,
    coalesce(task.aliases, []) || coalesce(task.folders, []) AS aliases,
    task_position, micro_batch_position,
    is_last AND NOT coalesce(list_contains([e.name FOR e IN entries[micro_batch_position + 2:]], micro_batch), false)
        AS active
FROM entries;

CREATE OR REPLACE TEMP VIEW mstx_config AS FROM _config;

COMMENT ON VIEW mstx_config IS 'One row per configured micro-batch, or per task that has none. Join on active rows only.';
COMMENT ON COLUMN mstx_config.framework IS 'The framework of the config.';
COMMENT ON COLUMN mstx_config.algorithm IS 'The algorithm of the config.';
COMMENT ON COLUMN mstx_config.role IS 'The role that performs the task.';
COMMENT ON COLUMN mstx_config.task IS 'The name of the task.';
COMMENT ON COLUMN mstx_config.micro_batch IS 'The name of the micro-batch range. NULL for a task with none.';
COMMENT ON COLUMN mstx_config.micro_batch_type IS 'FP (forward) or BP (backward). NULL for a task with none.';
COMMENT ON COLUMN mstx_config.aliases IS 'Other names and folder names that stand for the task.';
COMMENT ON COLUMN mstx_config.task_position IS 'The place of the task in its config, from 0.';
COMMENT ON COLUMN mstx_config.micro_batch_position IS 'The place of the micro-batch in its task, from 0.';
COMMENT ON COLUMN mstx_config.active IS 'False where a later task or micro-batch of the same name takes its place.';

-- needs: _runs _config

-- The sides of the MSTX join. Each has one row per key, so a LEFT JOIN on it cannot multiply or lose a row.

CREATE OR REPLACE TEMP MACRO _run_lookup() AS TABLE
SELECT run, any_value(framework) AS framework, any_value(algorithm) AS algorithm, any_value(backend) AS backend
FROM _runs
GROUP BY run;

-- Every name in a run's data that its config knows, aliases included. The commit worked them out.
CREATE OR REPLACE TEMP TABLE _run_tasks AS
SELECT run, framework, algorithm, unnest(tasks, max_depth := 2) FROM _runs;

CREATE OR REPLACE TEMP MACRO _task_lookup() AS TABLE
SELECT run, name, any_value(role) AS role, any_value(task) AS task
FROM _run_tasks
GROUP BY run, name;

CREATE OR REPLACE TEMP TABLE _run_micro_batches AS
SELECT run, name, micro_batch, micro_batch_type
FROM _run_tasks JOIN _config USING (framework, algorithm, task)
WHERE active AND micro_batch IS NOT NULL;

CREATE OR REPLACE TEMP MACRO _micro_batch_lookup() AS TABLE
SELECT run, name, micro_batch, any_value(micro_batch_type) AS micro_batch_type
FROM _run_micro_batches
GROUP BY run, name, micro_batch;

-- needs: _stored _task_lookup

CREATE OR REPLACE TEMP VIEW episodes AS
SELECT
    e.* REPLACE (coalesce(t.task, e.task) AS task),
    r.framework, r.algorithm, r.backend, t.role, m.micro_batch_type
FROM _stored('episodes') AS e
LEFT JOIN _run_lookup() AS r ON r.run = e.run
LEFT JOIN _task_lookup() AS t ON t.run = e.run AND t.name = e.task
LEFT JOIN _micro_batch_lookup() AS m ON m.run = e.run AND m.name = e.task AND m.micro_batch = e.micro_batch;

COMMENT ON VIEW episodes IS 'One row per episode or LLM response. Labels and a source''s other columns are columns too. Steps with a success flag add success_last_step and success_any_step; rollouts add response_chars, and group_basis, which says how the group was found.';
COMMENT ON COLUMN episodes.run IS 'The run.';
COMMENT ON COLUMN episodes.source IS 'The source that it came from.';
COMMENT ON COLUMN episodes.episode_id IS 'Unique in the store: source_id * 1,000,000,000 + its position in the source.';
COMMENT ON COLUMN episodes.episode_key IS 'The source''s own id for it, as text. NULL if the source has none.';
COMMENT ON COLUMN episodes.env IS 'The environment or dataset. NULL if unknown.';
COMMENT ON COLUMN episodes.policy IS 'The policy. NULL if unknown.';
COMMENT ON COLUMN episodes.seed IS 'The seed. NULL if unknown.';
COMMENT ON COLUMN episodes.split IS 'The split, such as train or validation. NULL if unknown.';
COMMENT ON COLUMN episodes.iteration IS 'The trainer step or checkpoint. NULL if unknown.';
COMMENT ON COLUMN episodes.group_id IS 'Shared by the responses to one prompt in one iteration. NULL outside LLM runs.';
COMMENT ON COLUMN episodes.prompt_id IS 'Shared by the responses to one prompt in all iterations. NULL outside LLM runs.';
COMMENT ON COLUMN episodes.length IS 'The length, in length_unit. NULL if unknown.';
COMMENT ON COLUMN episodes.length_unit IS 'steps, tokens or chars.';
COMMENT ON COLUMN episodes.total_reward IS 'The return. It can be NaN or infinite. NULL if the source has no rewards.';
COMMENT ON COLUMN episodes.terminated IS 'Its last step reached a terminal state. NULL if the source cannot tell.';
COMMENT ON COLUMN episodes.truncated IS 'It was cut off, as by a time limit. NULL if the source cannot tell.';
COMMENT ON COLUMN episodes.done IS 'It ended, in whichever way. False if it is unfinished. NULL if the source cannot tell.';
COMMENT ON COLUMN episodes.success IS 'The source''s own success flag. NULL if it has none.';
COMMENT ON COLUMN episodes.first_step IS 'The source''s number for its first step. NULL if steps are not numbered.';
COMMENT ON COLUMN episodes.last_step IS 'The source''s number for its last step. NULL if steps are not numbered.';
COMMENT ON COLUMN episodes.task IS 'Its task, under the config''s main name for it. NULL if it has none.';
COMMENT ON COLUMN episodes.micro_batch IS 'Its micro-batch. NULL if it has none.';
COMMENT ON COLUMN episodes.framework IS 'The framework of the run''s config. NULL if the run has none.';
COMMENT ON COLUMN episodes.algorithm IS 'The algorithm of the run''s config. NULL if the run has none.';
COMMENT ON COLUMN episodes.backend IS 'The run''s backend: Megatron, fsdp or unknown.';
COMMENT ON COLUMN episodes.role IS 'The role that performs its task. NULL if the config lacks the task.';
COMMENT ON COLUMN episodes.micro_batch_type IS 'FP or BP. NULL if the task lacks the micro-batch.';

-- needs: _stored

-- A trainer that writes one file per step writes the same number of responses to each, or nearly.
CREATE OR REPLACE TEMP VIEW incomplete_sources AS
WITH files AS (
    SELECT run, source, episodes, warnings, reader IN ('verl', 'trl') AS is_step,
        least(lag(episodes) OVER steps, lead(episodes) OVER steps) AS usual,
        max(episodes) OVER (steps ROWS BETWEEN 3 PRECEDING AND 3 FOLLOWING) AS most,
        coalesce(lag(episodes) OVER steps, lead(episodes, 2) OVER steps)
            = coalesce(lead(episodes) OVER steps, lag(episodes, 2) OVER steps) AS steady
    FROM _stored('sources')
    WHERE reader IN ('verl', 'trl', 'areal', 'verifiers') AND episodes > 0
    WINDOW steps AS (
        PARTITION BY run, reader, splits, parse_dirpath(source)
        ORDER BY try_cast(regexp_extract(source, '(\d+)\D*$', 1) AS BIGINT), source
    )
),
-- A smaller batch has whole groups. A file that was cut has broken ones.
ragged AS (
    SELECT run, source
    FROM (
        SELECT run, source, count(*) AS size
        FROM _stored('episodes') SEMI JOIN (FROM files WHERE is_step AND episodes < most) USING (run, source)
        GROUP BY run, source, group_id
    )
    GROUP BY ALL
    HAVING min(size) < max(size)
)
SELECT run, source, episodes, if(episodes < usual, usual, most) AS usual
FROM files
WHERE is_step AND episodes < if(steady, files.usual, 0.9 * files.usual)
    OR (run, source) IN (SELECT (run, source) FROM ragged)
        AND (episodes < 0.9 * most OR episodes < files.usual AND files.usual = most)
    OR contains(array_to_string(warnings, ' '), 'is cut short');

COMMENT ON VIEW incomplete_sources IS 'Rollout files that seem unfinished: the last line is torn, or a step file has fewer responses than its neighbours. A tenth fewer is enough; any fewer, if those agree exactly or its groups differ in size.';
COMMENT ON COLUMN incomplete_sources.run IS 'The run.';
COMMENT ON COLUMN incomplete_sources.source IS 'The file.';
COMMENT ON COLUMN incomplete_sources.episodes IS 'The responses in it.';
COMMENT ON COLUMN incomplete_sources.usual IS 'Those in its neighbours.';

-- needs: episodes incomplete_sources succeeded

CREATE OR REPLACE TEMP MACRO responses(include_incomplete := false) AS TABLE
SELECT * FROM episodes
WHERE group_id IS NOT NULL
    AND (include_incomplete OR (run, source) NOT IN (SELECT (run, source) FROM incomplete_sources));

CREATE OR REPLACE TEMP VIEW _responses AS FROM responses();

-- A group id need only be unique among these.
CREATE OR REPLACE TEMP MACRO _group_of(run, split, iteration, env, policy, seed, group_id) AS
    hash(run, split, iteration, env, policy, seed, group_id);

CREATE OR REPLACE TEMP MACRO solved(total_reward, success, success_threshold := NULL) AS
    coalesce(succeeded(total_reward, success, success_threshold), succeeded(total_reward, NULL, 1), false);

-- Which rule `solved` applied, given how many of the responses have a flag.
CREATE OR REPLACE TEMP MACRO _success_basis(flagged, total, success_threshold) AS
    CASE
        WHEN success_threshold IS NOT NULL THEN 'reward >= ' || success_threshold::DOUBLE
        WHEN flagged = 0 THEN 'reward >= 1'
        WHEN flagged = total THEN 'flag'
        ELSE 'flag, else reward >= 1'
    END;

COMMENT ON MACRO TABLE responses IS 'The episodes that are in a group, less those of incomplete_sources unless asked. The group macros read these by default.';
COMMENT ON MACRO solved IS 'Whether a response is right: its reward is at least success_threshold; with none, its own flag; with neither, its reward is at least 1.';

-- needs: _responses _sum

CREATE OR REPLACE TEMP VIEW advantages AS
WITH members AS (
    SELECT episode_id, run, split, iteration, group_id, total_reward,
        _group_of(run, split, iteration, env, policy, seed, group_id) AS _group
    FROM _responses
),
moments AS (
    SELECT _group, list(total_reward ORDER BY episode_id) AS rewards, count(*) AS group_size,
        count(total_reward) = count(*) AND bool_and(isfinite(total_reward)) AS is_sound,
        -- verl gives a group of one the mean 0 and the deviation 1.
        CASE WHEN group_size = 1 THEN 0 WHEN min(total_reward) = max(total_reward) THEN min(total_reward)
            ELSE list_avg(rewards) END AS mean
    FROM members
    GROUP BY _group
)
SELECT episode_id, run, split, iteration, group_id, group_size, total_reward,
    if(is_sound, total_reward - mean, NULL) AS centered,
    centered / (1e-6 + if(group_size = 1, 1, sqrt(list_sum([(r - mean) ** 2 FOR r IN rewards]) / (group_size - 1))))
        AS advantage
FROM members JOIN moments USING (_group);

COMMENT ON VIEW advantages IS 'One row per response, with its GRPO advantage as verl computes it, from the dumped reward. A KL penalty is not in that.';
COMMENT ON COLUMN advantages.episode_id IS 'The response.';
COMMENT ON COLUMN advantages.run IS 'As in episodes.';
COMMENT ON COLUMN advantages.split IS 'As in episodes.';
COMMENT ON COLUMN advantages.iteration IS 'As in episodes.';
COMMENT ON COLUMN advantages.group_id IS 'As in episodes.';
COMMENT ON COLUMN advantages.group_size IS 'The responses in its group.';
COMMENT ON COLUMN advantages.total_reward IS 'As in episodes.';
COMMENT ON COLUMN advantages.centered IS 'The reward less the group''s mean. NULL if a reward in the group is unknown or not finite.';
COMMENT ON COLUMN advantages.advantage IS 'centered / (sample standard deviation + 1e-6). For a group of one, about the reward itself.';

-- needs: _responses _keyed

-- A row stands for _n responses: its _times, if it has that column. Doubles add up exactly here, and faster.
CREATE OR REPLACE TEMP MACRO _weighted(tbl, "by") AS TABLE
SELECT *, if(run IS NULL, 0, coalesce(_times, 1))::DOUBLE AS _n,
    if(isfinite(total_reward), total_reward, NULL) AS _reward
FROM (FROM _keyed(tbl, "by") UNION ALL BY NAME SELECT NULL::BIGINT AS _times WHERE false);

-- One row per group: the responses to one prompt in one iteration. With no keys there is also one empty group.
CREATE OR REPLACE TEMP MACRO _prompt_groups(
    "by" := [], success_threshold := NULL, tolerance := 1e-6, tbl := '_responses'
) AS TABLE
SELECT
    COLUMNS(_keys("by")),
    _group_of(run, split, iteration, env, policy, seed, group_id) AS _group,
    sum(_n)::BIGINT AS responses,
    -- FILTER would be several times slower over this many groups.
    sum(if(solved(total_reward, success, success_threshold), _n, 0))::BIGINT AS solved,
    sum(if(success IS NULL, 0, _n))::BIGINT AS flagged,
    sum(if(_reward IS NULL, _n, 0))::BIGINT AS non_finite,
    sum(length)::BIGINT AS length_sum,
    -- By range: the standard deviation of equal floats is often not 0.
    responses > 1 AND non_finite = 0 AND max(_reward) - min(_reward) <= tolerance AS zero_advantage
FROM _weighted(tbl, "by")
GROUP BY ALL;

-- needs: _prompt_groups _sum

CREATE OR REPLACE TEMP MACRO groups(
    "by" := [], success_threshold := NULL, tolerance := 1e-6, tbl := '_responses'
) AS TABLE
WITH _sums AS (
    SELECT
        COLUMNS(_keys("by")),
        count(*) FILTER (responses > 0) AS _groups,
        count(*) FILTER (responses = 1) AS _singletons,
        count(*) FILTER (zero_advantage) AS _zero,
        count(*) FILTER (zero_advantage AND solved = 0) AS _wrong,
        count(*) FILTER (zero_advantage AND solved = responses) AS _right,
        sum(responses)::BIGINT AS _responses, sum(non_finite)::BIGINT AS _non_finite, sum(flagged) AS _flagged,
        hash(*COLUMNS(_keys("by"))) AS _key
    FROM _prompt_groups("by", success_threshold, tolerance, tbl)
    GROUP BY ALL
),
-- Reading the rewards again costs less than an exact sum in every group.
_totals AS (
    SELECT hash(*COLUMNS(_keys("by"))) AS _key, _sum(_reward, _n) AS _total FROM _weighted(tbl, "by") GROUP BY ALL
),
_report AS (
    SELECT
        COLUMNS(_keys("by")), _groups AS "groups", _singletons AS singletons, _zero AS zero_advantage,
        _zero / nullif(_groups - _singletons, 0) AS zero_advantage_share, _wrong AS all_wrong, _right AS all_right,
        _responses AS responses, _total / nullif(_responses - _non_finite, 0) AS mean_reward, _non_finite AS non_finite,
        _success_basis(_flagged, _responses, success_threshold) AS success_basis
    FROM _sums JOIN _totals USING (_key)
)
SELECT * EXCLUDE (_all) FROM _report ORDER BY ALL;

COMMENT ON MACRO TABLE groups IS 'Groups that teach nothing: groups; singletons, which are left out of the next four; zero_advantage (rewards equal within tolerance) and zero_advantage_share; those split into all_wrong and all_right; then responses, mean_reward, non_finite and success_basis. tbl defaults to responses().';

-- needs: _responses _keyed

CREATE OR REPLACE TEMP MACRO lengths(
    "by" := ['iteration'], success_threshold := NULL, tbl := '_responses'
) AS TABLE
WITH _lengths AS (
    SELECT COLUMNS(_keys("by")), solved(total_reward, success, success_threshold) AS _solved, length_unit AS _unit,
        count(*) AS _n, count(success) AS _flagged, sum(length) AS _sum, quantile_cont(length, [0.1, 0.5, 0.9]) AS _q,
        max(length) AS _max
    FROM _keyed(tbl, "by")
    WHERE length IS NOT NULL
    GROUP BY ALL
),
_report AS (
    SELECT COLUMNS(_keys("by")), if(_solved, 'right', 'wrong') AS answer, _unit AS length_unit, _n AS responses,
        _sum / _n AS mean,
        _q[1] AS p10, _q[2] AS p50, _q[3] AS p90, _max AS max,
        _success_basis(_flagged, _n, success_threshold) AS success_basis
    FROM _lengths
)
SELECT * EXCLUDE (_all) FROM _report ORDER BY ALL;

COMMENT ON MACRO TABLE lengths IS 'The lengths of right and wrong answers: answer, length_unit, responses, mean, p10, p50, p90 (interpolated), max and success_basis. tbl defaults to responses().';

-- needs: _stored

-- The responses as ingest counted them. groups and pass_at_k take a row for _times responses.
CREATE OR REPLACE TEMP MACRO _outcomes() AS TABLE
SELECT * EXCLUDE (source_id, times), times AS _times, NULL::BIGINT AS length FROM _stored('outcomes');

-- needs: _prompt_groups _sum

CREATE OR REPLACE TEMP MACRO pass_at_k(k := [1], "by" := [], success_threshold := NULL, tbl := '_responses') AS TABLE
WITH _shapes AS (
    SELECT COLUMNS(_keys("by")), responses AS _n, solved AS _c, count(*) AS _times, sum(flagged) AS _flagged
    FROM _prompt_groups("by", success_threshold, tbl := tbl)
    GROUP BY ALL
),
_chances AS (
    -- C(n - c, k) / C(n, k) as a product, since the binomials themselves overflow.
    SELECT *, CASE WHEN _n >= _k
        THEN 1 - list_product([greatest(0, _n - _c - i) / (_n - i) FOR i IN range(least(_k, _n))]) END AS _pass
    FROM _shapes, unnest(list_distinct(k)) AS _(_k)
),
_sums AS (
    SELECT COLUMNS(_keys("by")), _k, _sum(_pass * _times) AS _total,
        coalesce(sum(_times) FILTER (_n >= _k), 0)::BIGINT AS _groups,
        sum(_flagged) AS _flagged, sum(_n * _times) AS _responses
    FROM _chances
    GROUP BY ALL
),
_report AS (
    SELECT COLUMNS(_keys("by")), _k::BIGINT AS k, _total / nullif(_groups, 0) AS pass_at_k, _groups AS "groups",
        _success_basis(_flagged, _responses, success_threshold) AS success_basis
    FROM _sums
)
SELECT * EXCLUDE (_all) FROM _report ORDER BY ALL;

COMMENT ON MACRO TABLE pass_at_k IS 'For each number in the list k: pass_at_k, the mean of 1 - C(n-c, k) / C(n, k) over the groups with at least k responses, and their number, groups. NULL if there are none. This is not verl''s best@k. tbl defaults to responses().';

-- needs: _stored

CREATE OR REPLACE TEMP VIEW texts AS FROM _stored('texts');

COMMENT ON VIEW texts IS 'One row per LLM response.';
COMMENT ON COLUMN texts.episode_id IS 'The response''s row in episodes.';
COMMENT ON COLUMN texts.prompt IS 'The prompt. A list of messages is kept as JSON.';
COMMENT ON COLUMN texts.response IS 'The response. A list of messages is kept as JSON.';
COMMENT ON COLUMN texts.extras IS 'The row''s other fields, as a JSON object. NULL if it has none.';

-- needs: _responses _keyed texts

CREATE OR REPLACE TEMP MACRO prompts("by" := ['run'], success_threshold := NULL, tbl := '_responses') AS TABLE
WITH _visits AS (
    SELECT COLUMNS(_keys("by")), prompt_id AS _prompt, iteration AS _at, count(*) AS _n, count(success) AS _flagged,
        count(*) FILTER (solved(total_reward, success, success_threshold)) AS _c, min(episode_id) AS _example
    FROM _keyed(tbl, "by")
    WHERE prompt_id IS NOT NULL
    GROUP BY ALL
),
_prompts AS (
    SELECT COLUMNS(_keys("by")), _prompt, count(*) AS _iterations, sum(_n)::BIGINT AS _responses, sum(_c) AS _solved,
        sum(_flagged) AS _flagged, min(_example) AS episode_id, max(_c / _n) AS _peak,
        first(_c / _n ORDER BY _at) AS _first, last(_c / _n ORDER BY _at) AS _last
    FROM _visits
    GROUP BY ALL
),
_report AS (
    SELECT
        COLUMNS(_keys("by")),
        CASE
            WHEN _solved = 0 THEN 'never-solved'
            WHEN _solved = _responses THEN 'always-solved'
            WHEN _first < 0.5 AND _last >= 0.5 THEN 'learned'
            WHEN _last < 0.5 AND (_first >= 0.5 OR _peak >= 0.5 AND _last = 0) THEN 'forgotten'
            ELSE 'mixed'
        END AS status,
        _prompt AS prompt_id, _iterations AS iterations, _responses AS responses, _solved / _responses AS solve_rate,
        _first AS first_solve_rate, _last AS last_solve_rate,
        _success_basis(_flagged, _responses, success_threshold) AS success_basis,
        episode_id, prompt
    FROM _prompts LEFT JOIN (SELECT episode_id, prompt FROM texts) USING (episode_id)
)
SELECT * EXCLUDE (_all) FROM _report ORDER BY ALL;

COMMENT ON MACRO TABLE prompts IS 'One row per prompt: status (never-solved, always-solved, learned, forgotten or mixed), prompt_id, the iterations and responses that it had, solve_rate over all of them and in its first and last iteration, success_basis, one episode_id of it, and its text. tbl defaults to responses().';

-- needs: _stored

-- A process is known across files by its host and pid. The rank helps where the host is unknown and pids repeat.
CREATE OR REPLACE TEMP VIEW _captures AS
SELECT *, hash(source_id, pid) AS capture,
    hash(run, host, pid, rank, CASE WHEN pid IS NULL THEN source_id END) AS process
FROM _stored('captures');

CREATE OR REPLACE TEMP VIEW captures AS
SELECT run, source, host, pid, rank, name, iteration, start_ns, end_ns, has_device FROM _captures;

COMMENT ON VIEW captures IS 'One row per process of each trace: the time that was observed.';
COMMENT ON COLUMN captures.run IS 'The run.';
COMMENT ON COLUMN captures.source IS 'The trace.';
COMMENT ON COLUMN captures.host IS 'As in spans.';
COMMENT ON COLUMN captures.pid IS 'As in spans.';
COMMENT ON COLUMN captures.rank IS 'As in spans.';
COMMENT ON COLUMN captures.name IS 'The label of its folder or file, such as actor_update. NULL if it has none.';
COMMENT ON COLUMN captures.iteration IS 'The trainer step in its file name. NULL if there is none.';
COMMENT ON COLUMN captures.start_ns IS 'Its first event. NULL if it has none.';
COMMENT ON COLUMN captures.end_ns IS 'The end of its last event. NULL if it has none.';
COMMENT ON COLUMN captures.has_device IS 'It recorded the device''s activity.';

-- needs: _captures _task_lookup

-- Every span that a run's config knows, and every capture that only its folder names.
CREATE OR REPLACE TEMP VIEW _task_spans AS
WITH ranges AS (
    SELECT hash(source_id, pid) AS capture, s.name, start_ns, end_ns, tid, role, task
    FROM _stored('spans') AS s JOIN _task_lookup() USING (run, name)
),
whole_captures AS (
    SELECT capture, name, start_ns, end_ns, role, task
    FROM _captures JOIN _task_lookup() USING (run, name) ANTI JOIN ranges USING (capture)
    WHERE start_ns IS NOT NULL
),
placed AS (
    SELECT c.* EXCLUDE (name, start_ns, end_ns), c.name AS capture_name, c.start_ns AS capture_start_ns,
        s.* EXCLUDE (capture),
        row_number() OVER in_order AS position,
        coalesce(s.end_ns > max(s.end_ns) OVER (in_order ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), true)
            AS outermost
    FROM (FROM ranges UNION ALL BY NAME FROM whole_captures) AS s JOIN _captures AS c USING (capture)
    WINDOW in_order AS (PARTITION BY capture, task ORDER BY s.start_ns, s.end_ns DESC, s.name, tid)
)
SELECT * EXCLUDE (position), hash(capture, task, position) AS span
FROM placed
-- MindSpeed-RL wraps one task in ranges of several names. Only the outer name counts.
QUALIFY name = last_value(CASE WHEN outermost THEN name END IGNORE NULLS)
    OVER (PARTITION BY capture, task ORDER BY position);

-- The union of intervals. tbl has _key, start_ns and end_ns; the result has the same, without overlaps within a key.
CREATE OR REPLACE TEMP MACRO _merged(tbl) AS TABLE
WITH _reach AS (
    SELECT _key, start_ns, end_ns,
        max(end_ns) OVER (
            PARTITION BY _key ORDER BY start_ns, end_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS _reached
    FROM query_table(tbl)
),
_islands AS (
    SELECT *, sum(coalesce(start_ns > _reached, true)::INTEGER) OVER (PARTITION BY _key ORDER BY start_ns) AS _island
    FROM _reach
)
SELECT _key, min(start_ns) AS start_ns, max(end_ns) AS end_ns FROM _islands GROUP BY _key, _island;

-- What intervals leave uncovered of their frames. tbl has _key, start_ns, end_ns and _is_frame, with one frame per key.
CREATE OR REPLACE TEMP MACRO _uncovered(tbl) AS TABLE
WITH _edges AS (
    SELECT _key, unnest([start_ns, end_ns]) AS _at, unnest(if(_is_frame, [-1, 1], [1, -1])) AS _change
    FROM query_table(tbl)
),
_levels AS (
    SELECT _key, _at AS start_ns, lead(_at) OVER _in_time AS end_ns, sum(sum(_change)) OVER _in_time AS _level
    FROM _edges
    GROUP BY _key, _at
    WINDOW _in_time AS (PARTITION BY _key ORDER BY _at)
)
SELECT _key, start_ns, end_ns FROM _levels WHERE _level < 0;

-- needs: _task_spans _merged _runs

-- Only verl's driver has these names. Its spans wrap its workers', so they count only where no worker was observed.
CREATE OR REPLACE TEMP VIEW _drivers AS
SELECT DISTINCT process
FROM _stored('spans') AS s JOIN _captures AS c ON c.capture = hash(s.source_id, s.pid)
WHERE s.name IN ('step', 'gen', 'old_log_prob', 'ref', 'values', 'adv')
-- If every process marks its steps, they are doing the work themselves.
QUALIFY count(DISTINCT process) OVER (PARTITION BY c.run)
    < (SELECT count(DISTINCT process) FROM _captures WHERE run = c.run);

CREATE OR REPLACE TEMP VIEW _tasks AS
WITH markers AS (
    SELECT run, hash(source_id, pid) AS capture, name, start_ns, end_ns
    FROM _stored('spans')
    WHERE name = 'step'
        OR regexp_full_match(name, '(ProfilerStep#|(?i:(global_)?(step|iteration|iter))[ _#:=-]?)\d{1,9}')
),
spans AS (
    SELECT *, process IN (FROM _drivers) AS is_driver,
        outermost AND (task = 'update_actor' OR lower(role) = 'actor' AND regexp_matches(task, '(?i)update|train')
            AND NOT regexp_matches(task, '(?i)weight')) AS is_update,
        task IN ('update_weights', 'save_checkpoint', 'testing', 'dump_rollout_generations', 'control_profiler')
            -- Some trainers update the critic before the actor, and some after it.
            OR task = 'update_critic' AND coalesce(
                min(start_ns) FILTER (task = 'update_critic') OVER (PARTITION BY run)
                    > min(start_ns) FILTER (task = 'update_actor') OVER (PARTITION BY run), false
            ) AS follows_update
    FROM _task_spans
),
numbered AS (
    SELECT span, arg_max(regexp_extract(m.name, '\d+$')::BIGINT + (m.name LIKE 'ProfilerStep#%')::INTEGER, m.start_ns)
        AS iteration
    FROM spans AS s
    JOIN markers AS m ON m.capture = s.capture AND m.start_ns <= s.start_ns AND s.end_ns <= m.end_ns
    JOIN _runs AS r ON r.run = s.run
    -- ProfilerStep counts trainer steps only in MindSpeed-RL, from 0, and not when it profiles a single stage.
    WHERE regexp_matches(m.name, '\d') AND (m.name NOT LIKE 'ProfilerStep#%' OR lower(r.framework) = 'mindspeed-rl'
        AND NOT list_contains([t.name FOR t IN r.tasks], coalesce(s.capture_name, '')))
    GROUP BY span
),
step_ranges AS (SELECT run AS _key, start_ns, end_ns - 1 AS end_ns FROM markers WHERE name = 'step'),
driver_steps AS (
    SELECT _key AS run, start_ns, row_number() OVER (PARTITION BY _key ORDER BY start_ns) AS count
    FROM _merged('step_ranges')
),
updates AS (
    SELECT run, process, end_ns, row_number() OVER (PARTITION BY process ORDER BY end_ns) AS count FROM spans
    WHERE is_update
),
-- For processes that never update the actor, such as rollout servers: when each update had ended anywhere.
run_updates AS (SELECT run, count, min(end_ns) AS end_ns FROM updates GROUP BY ALL),
counted AS (
    SELECT s.*,
        CASE
            WHEN d.count IS NOT NULL THEN d.count
            WHEN s.run NOT IN (SELECT run FROM updates)
                THEN dense_rank() OVER (PARTITION BY s.process, s.task ORDER BY s.capture_start_ns)
            ELSE greatest(1, (NOT follows_update)::INTEGER
                + coalesce(if(s.process IN (SELECT process FROM updates), own.count, anyone.count), 0))
        END AS count
    FROM spans AS s
    ASOF LEFT JOIN driver_steps AS d ON d.run = s.run AND d.start_ns <= s.start_ns
    ASOF LEFT JOIN updates AS own ON own.process = s.process AND own.end_ns <= s.start_ns
    ASOF LEFT JOIN run_updates AS anyone ON anyone.run = s.run AND anyone.end_ns <= s.start_ns
),
worker_spans AS (
    SELECT hash(run, task) AS _key, start_ns, end_ns FROM spans
    WHERE NOT is_driver AND run IN (SELECT run FROM spans WHERE is_driver)
)
SELECT
    c.* EXCLUDE (iteration, count, is_update, follows_update),
    coalesce(c.iteration, n.iteration, if(r.profiled_iterations IS NULL, count, r.profiled_iterations[count]))
        AS iteration,
    CASE
        WHEN c.iteration IS NOT NULL THEN 'file name'
        WHEN n.iteration IS NOT NULL THEN 'range'
        WHEN r.profiled_iterations IS NOT NULL THEN 'given'
        ELSE 'count'
    END AS iteration_basis,
    r.framework, r.algorithm, r.backend
FROM counted AS c
LEFT JOIN numbered AS n USING (span)
JOIN _runs AS r USING (run)
ANTI JOIN _merged('worker_spans') AS w
    ON w._key = if(c.is_driver, hash(c.run, c.task), NULL) AND w.start_ns < c.end_ns AND c.start_ns < w.end_ns;

CREATE OR REPLACE TEMP VIEW tasks AS
SELECT run, source, host, pid, rank, name, start_ns, end_ns, iteration, role, task, iteration_basis, is_driver,
    framework, algorithm, backend
FROM _tasks;

COMMENT ON VIEW tasks IS 'One row per span that is a configured task. A driver''s span is left out where its workers have the task, and so is a span inside another name for the same task.';
COMMENT ON COLUMN tasks.run IS 'The run.';
COMMENT ON COLUMN tasks.source IS 'As in spans.';
COMMENT ON COLUMN tasks.host IS 'As in spans.';
COMMENT ON COLUMN tasks.pid IS 'As in spans.';
COMMENT ON COLUMN tasks.rank IS 'As in spans.';
COMMENT ON COLUMN tasks.name IS 'The name of the range, or of the folder where a whole capture is the task.';
COMMENT ON COLUMN tasks.start_ns IS 'As in spans.';
COMMENT ON COLUMN tasks.end_ns IS 'As in spans.';
COMMENT ON COLUMN tasks.iteration IS 'The trainer step. NULL past the end of --profiled-iterations.';
COMMENT ON COLUMN tasks.role IS 'The role that performs it.';
COMMENT ON COLUMN tasks.task IS 'The config''s main name for it.';
COMMENT ON COLUMN tasks.iteration_basis IS 'Where the iteration comes from: file name, range, count (from 1), or given (the count, mapped).';
COMMENT ON COLUMN tasks.is_driver IS 'The process is a driver, not a worker.';
COMMENT ON COLUMN tasks.framework IS 'As in runs.';
COMMENT ON COLUMN tasks.algorithm IS 'As in runs.';
COMMENT ON COLUMN tasks.backend IS 'As in runs.';

-- needs: _stored

CREATE OR REPLACE TEMP VIEW trainer_metrics AS
SELECT run, iteration, name, value, source FROM _stored('trainer_metrics');

-- A console log and a metrics file, or the logs before and after a restart, tell of the same iteration. The one that
-- was written last counts; one with timers comes before one with only a validation.
CREATE OR REPLACE TEMP VIEW _logged AS
SELECT run, iteration, name, value, source
FROM _stored('trainer_metrics')
SEMI JOIN (
    SELECT source_id, iteration
    FROM _stored('trainer_metrics') AS m JOIN _stored('sources') AS s USING (source_id)
    GROUP BY m.run, source_id, iteration, modified
    QUALIFY row_number() OVER (
        PARTITION BY m.run, iteration ORDER BY bool_or(name LIKE 'timing%') DESC, modified DESC, source_id DESC
    ) = 1
) USING (source_id, iteration);

COMMENT ON VIEW trainer_metrics IS 'One row per value in a trainer''s log. Two logs of one run can both have an iteration.';
COMMENT ON COLUMN trainer_metrics.run IS 'The run.';
COMMENT ON COLUMN trainer_metrics.iteration IS 'The trainer step.';
COMMENT ON COLUMN trainer_metrics.name IS 'The name as logged, such as timing_s/gen.';
COMMENT ON COLUMN trainer_metrics.value IS 'The value. NULL if the log has null or no number.';
COMMENT ON COLUMN trainer_metrics.source IS 'The log.';

-- needs: _logged _task_lookup _runs

-- A trainer's timers as tasks, and what they leave of each step. Timers that the config does not know lie inside
-- others, or are not times at all, so they are never added.
CREATE OR REPLACE TEMP VIEW _log_timings AS
WITH timers AS (
    SELECT run, source, iteration, name, regexp_replace(name, '^(timing_s/|timing/)+', '') AS timer, value
    FROM _logged
    WHERE regexp_matches(name, '^timing(_s)?/') AND isfinite(value) AND value >= 0
),
stages AS (
    SELECT run, source, iteration, role, task, value AS seconds
    FROM timers JOIN _task_lookup() USING (run, name)
    -- The worker's timer has the task's own name, and lies inside the driver's: generate_sequences inside gen.
    QUALIFY timer <> task OR count(*) OVER (PARTITION BY run, iteration, task) = 1
),
sums AS (
    SELECT run, source, iteration, sum((seconds * 1e9)::BIGINT) / 1e9 AS staged,
        sum(if(task = 'testing', seconds, 0)) AS testing, sum(if(task = 'control_profiler', seconds, 0)) AS profiling
    FROM stages
    GROUP BY ALL
),
totals AS (SELECT run, source, iteration, max(value) AS step FROM timers WHERE timer IN ('step', 'all') GROUP BY ALL),
windows AS (
    SELECT run, source, iteration, step, coalesce(staged, 0) AS known,
        -- verl has timed validation both inside and outside its step. It is inside if there is room, to log precision.
        greatest(known, step + coalesce(profiling + if(step + 0.005 >= staged - profiling AND testing > 0.005, 0,
            testing), 0)) AS window_s
    FROM sums FULL JOIN totals USING (run, source, iteration)
),
timed AS (
    SELECT *, true AS attributed FROM stages
    UNION ALL
    SELECT run, source, iteration, 'unattributed', 'unattributed', window_s - known, false FROM windows
    WHERE step IS NOT NULL
)
SELECT timed.*, window_s, 'log' AS basis, 'log' AS iteration_basis, framework, algorithm, backend
FROM timed JOIN windows USING (run, iteration) JOIN _runs USING (run);

-- needs: _tasks _log_timings _uncovered

CREATE OR REPLACE TEMP VIEW _timings AS
WITH traced AS MATERIALIZED (FROM _tasks),
-- A capture is divided where each iteration's first task starts. A share is a share of these windows.
starts AS (
    SELECT capture, iteration, min(start_ns) AS first_ns, max(end_ns) AS last_ns,
        min(iteration_basis) AS iteration_basis
    FROM traced
    GROUP BY ALL
),
windows AS MATERIALIZED (
    SELECT
        run, source, host, pid, rank, process, capture, framework, algorithm, backend, iteration_basis,
        process IN (FROM _drivers) AS is_driver,
        if(first_ns IS NULL, c.iteration, s.iteration) AS iteration,
        if(row_number() OVER in_time = 1, least(start_ns, first_ns), first_ns) AS window_start_ns,
        greatest(last_ns, coalesce(lead(first_ns) OVER in_time, end_ns)) AS window_end_ns
    FROM _captures AS c LEFT JOIN starts AS s USING (capture) JOIN _runs USING (run)
    WHERE start_ns IS NOT NULL
    WINDOW in_time AS (PARTITION BY capture ORDER BY first_ns, s.iteration)
),
_frames AS (
    SELECT hash(capture, iteration) AS _key, window_start_ns AS start_ns, window_end_ns AS end_ns, true AS _is_frame
    FROM windows
    UNION ALL
    SELECT hash(w.capture, w.iteration), start_ns, end_ns, false
    FROM traced AS t
    JOIN windows AS w ON w.capture = t.capture AND start_ns < window_end_ns AND window_start_ns < end_ns
),
pieces AS (
    SELECT hash(capture, iteration) AS _key, start_ns, end_ns, role, task, true AS attributed, span, outermost
    FROM traced
    UNION ALL BY NAME
    SELECT *, 'unattributed' AS role, 'unattributed' AS task, false AS attributed FROM _uncovered('_frames')
)
SELECT w.* EXCLUDE (capture), p.* EXCLUDE (_key), (end_ns - start_ns) / 1e9 AS seconds, attributed AS is_span,
    'trace' AS basis
FROM pieces AS p JOIN windows AS w ON p._key = hash(w.capture, w.iteration)
UNION ALL BY NAME
SELECT *, attributed AS is_span FROM _log_timings ANTI JOIN traced USING (run, iteration);

CREATE OR REPLACE TEMP VIEW timings AS
SELECT run, source, host, pid, rank, iteration, role, task, framework, algorithm, backend, basis, attributed,
    start_ns, end_ns, seconds, iteration_basis, is_span, is_driver, process, window_start_ns, window_end_ns, window_s
FROM _timings;

COMMENT ON VIEW timings IS 'What task_time adds up: task spans, the gaps between them, and the log timers of iterations that have no traced task. Rows can overlap, so filter them, and leave the adding to task_time.';
COMMENT ON COLUMN timings.run IS 'The run.';
COMMENT ON COLUMN timings.source IS 'The trace or log.';
COMMENT ON COLUMN timings.host IS 'As in spans. NULL for a log.';
COMMENT ON COLUMN timings.pid IS 'As in spans. NULL for a log.';
COMMENT ON COLUMN timings.rank IS 'As in spans. NULL for a log.';
COMMENT ON COLUMN timings.iteration IS 'As in tasks. NULL for a capture without tasks.';
COMMENT ON COLUMN timings.role IS 'The role, or unattributed.';
COMMENT ON COLUMN timings.task IS 'The task, or unattributed.';
COMMENT ON COLUMN timings.framework IS 'As in runs.';
COMMENT ON COLUMN timings.algorithm IS 'As in runs.';
COMMENT ON COLUMN timings.backend IS 'As in runs.';
COMMENT ON COLUMN timings.basis IS 'trace or log.';
COMMENT ON COLUMN timings.attributed IS 'False for observed time that is in no task.';
COMMENT ON COLUMN timings.start_ns IS 'Its start, in nanoseconds. NULL for a log.';
COMMENT ON COLUMN timings.end_ns IS 'Its end, in nanoseconds. NULL for a log.';
COMMENT ON COLUMN timings.seconds IS 'Its duration.';
COMMENT ON COLUMN timings.iteration_basis IS 'As in tasks, or log.';
COMMENT ON COLUMN timings.is_span IS 'It is a span or a timer, rather than a gap.';
COMMENT ON COLUMN timings.is_driver IS 'As in tasks. NULL for a log.';
COMMENT ON COLUMN timings.process IS 'A number for the process. NULL for a log.';
COMMENT ON COLUMN timings.window_start_ns IS 'The start of its iteration in its capture. NULL for a log.';
COMMENT ON COLUMN timings.window_end_ns IS 'The end of its iteration in its capture. NULL for a log.';
COMMENT ON COLUMN timings.window_s IS 'The seconds of its whole iteration. NULL for a trace.';

-- needs: _captures _merged

-- Each process's device activity without overlaps, and how much of its kind came before. `observed` runs from a
-- capture's first activity to its last: outside it, nothing says that the device was idle.
CREATE OR REPLACE TEMP VIEW _device_clock AS
WITH activity AS (
    SELECT process, capture, kind, d.start_ns, d.end_ns
    FROM _stored('device_spans') AS d JOIN _captures AS c ON c.capture = hash(d.source_id, d.pid)
),
_kinds AS (
    SELECT {process: process, kind: kind} AS _key, start_ns, end_ns FROM activity
    UNION ALL
    SELECT {process: process, kind: 'busy'}, start_ns, end_ns FROM activity
    UNION ALL
    SELECT {process: process, kind: 'observed'}, min(start_ns), max(end_ns) FROM activity GROUP BY process, capture
)
SELECT _key.process, _key.kind, start_ns, end_ns,
    sum(end_ns - start_ns) OVER (PARTITION BY _key ORDER BY start_ns) - (end_ns - start_ns) AS before_ns
FROM _merged('_kinds');

-- The device time inside intervals that do not overlap within a process. tbl has _group, process, start_ns and end_ns.
CREATE OR REPLACE TEMP MACRO _device_inside(tbl) AS TABLE
WITH _edges AS (
    SELECT _group, process, kind, unnest([start_ns, end_ns]) AS _at, unnest([-1, 1]) AS _sign
    FROM query_table(tbl), unnest(['observed', 'busy', 'communication']) AS _(kind)
    WHERE process IN (SELECT process FROM _captures WHERE has_device)
),
_sums AS (
    SELECT _group, e.kind, sum(_sign * coalesce(before_ns + least(_at, c.end_ns) - c.start_ns, 0)) AS _ns
    FROM _edges AS e
    ASOF LEFT JOIN _device_clock AS c ON c.process = e.process AND c.kind = e.kind AND c.start_ns <= _at
    GROUP BY ALL
)
SELECT _group,
    sum(_ns) FILTER (kind = 'busy') / 1e9 AS busy_s,
    sum(_ns) FILTER (kind = 'communication') / 1e9 AS communication_s,
    (sum(_ns) FILTER (kind = 'observed') - sum(_ns) FILTER (kind = 'busy')) / 1e9 AS idle_s
FROM _sums
GROUP BY _group
HAVING sum(_ns) FILTER (kind = 'observed') > 0;

CREATE OR REPLACE TEMP VIEW device_time AS
WITH totals AS (
    SELECT process,
        sum(if(kind = 'compute', end_ns - start_ns, 0))::BIGINT AS compute_ns,
        sum(if(kind = 'communication', end_ns - start_ns, 0))::BIGINT AS communication_ns,
        sum(if(kind = 'busy', end_ns - start_ns, 0))::BIGINT AS busy_ns,
        sum(if(kind = 'observed', end_ns - start_ns, 0))::BIGINT - busy_ns AS idle_ns
    FROM _device_clock
    GROUP BY process
)
SELECT run, host, pid, rank, compute_ns, communication_ns, busy_ns, idle_ns
FROM totals JOIN (SELECT DISTINCT process, run, host, pid, rank FROM _captures) USING (process);

COMMENT ON VIEW device_time IS 'One row per process whose traces have device activity.';
COMMENT ON COLUMN device_time.run IS 'The run.';
COMMENT ON COLUMN device_time.host IS 'As in spans.';
COMMENT ON COLUMN device_time.pid IS 'As in spans.';
COMMENT ON COLUMN device_time.rank IS 'As in spans.';
COMMENT ON COLUMN device_time.compute_ns IS 'Nanoseconds in which a compute kernel ran.';
COMMENT ON COLUMN device_time.communication_ns IS 'Nanoseconds in which a collective ran, beside compute or not.';
COMMENT ON COLUMN device_time.busy_ns IS 'Nanoseconds in which either ran.';
COMMENT ON COLUMN device_time.idle_ns IS 'Nanoseconds in which neither ran, between a capture''s first activity and its last.';

-- needs: _keyed _merged _device_inside

CREATE OR REPLACE TEMP MACRO task_time("by" := ['role', 'task'], tbl := 'timings') AS TABLE
WITH _rows AS MATERIALIZED (
    SELECT *,
        -- A share is of the wall time of the keys that say where and when, not of those that say what was being done.
        hash(basis, *COLUMNS(_keys([k FOR k IN "by"
            IF lower(k) NOT IN ('role', 'task', 'micro_batch_type', 'attributed')]))) AS _scope,
        hash(basis, attributed, *COLUMNS(_keys("by"))) AS _group
    FROM (SELECT true AS _all, * FROM query_table(tbl))
),
_traced AS (FROM _rows WHERE basis = 'trace'),
-- A driver's gaps are mostly its workers' tasks.
_by_process AS (
    SELECT {_group: _group, process: process, run: run} AS _key, start_ns, end_ns FROM _traced
    WHERE attributed OR NOT is_driver
),
_own AS MATERIALIZED (SELECT unnest(_key), start_ns, end_ns FROM _merged('_by_process')),
-- Runs are added rather than overlaid, even if they ran at the same time.
_by_run AS (SELECT {_group: _group, run: run} AS _key, start_ns, end_ns FROM _own),
_wall AS (SELECT _key._group, sum(end_ns - start_ns) AS _ns FROM _merged('_by_run') GROUP BY ALL),
_rank AS (SELECT _group, sum(end_ns - start_ns) AS _ns FROM _own GROUP BY ALL),
-- A moment is unattributed if every process that was observed in it was in a gap.
_edges AS (
    SELECT _scope, run, unnest([window_start_ns, window_end_ns]) AS _at, unnest([1, -1]) AS _observed, 0 AS _in_gap
    FROM (SELECT DISTINCT _scope, run, process, window_start_ns, window_end_ns FROM _traced)
    UNION ALL
    SELECT _scope, run, unnest([start_ns, end_ns]), 0, unnest([1, -1]) FROM _traced WHERE NOT attributed
),
_levels AS (
    SELECT _scope, lead(_at) OVER _in_time - _at AS _ns,
        sum(sum(_observed)) OVER _in_time AS _observing, sum(sum(_in_gap)) OVER _in_time AS _gaps
    FROM _edges
    GROUP BY _scope, run, _at
    WINDOW _in_time AS (PARTITION BY _scope, run ORDER BY _at)
),
_scopes AS (
    SELECT _scope, sum(_ns) AS _total_ns, sum(if(_gaps = _observing, _ns, 0)) AS _gap_ns FROM _levels
    WHERE _observing > 0 GROUP BY ALL
    UNION ALL
    SELECT _scope, sum((window_s * 1e9)::BIGINT), NULL
    FROM (SELECT DISTINCT _scope, run, iteration, window_s FROM _rows WHERE basis = 'log')
    GROUP BY ALL
),
_groups AS (
    SELECT COLUMNS(_keys("by")), _group, _scope, any_value(basis) AS _basis, any_value(attributed) AS _attributed,
        count(*) FILTER (is_span) AS _count, sum((seconds * 1e9)::BIGINT) AS _logged_ns,
        string_agg(DISTINCT iteration_basis, ', ' ORDER BY iteration_basis) AS _iteration_basis
    FROM _rows
    GROUP BY ALL
),
_times AS (
    SELECT *, _rank._ns AS _rank_ns,
        CASE WHEN _basis = 'log' THEN _logged_ns WHEN _attributed THEN _wall._ns ELSE _gap_ns END AS _wall_ns
    FROM _groups
    LEFT JOIN _scopes USING (_scope) LEFT JOIN _rank USING (_group) LEFT JOIN _wall USING (_group)
    LEFT JOIN _device_inside('_own') USING (_group)
),
_report AS (
    SELECT
        COLUMNS(_keys("by")), _count AS count, _rank_ns / 1e9 AS rank_s, _wall_ns / 1e9 AS wall_s,
        _wall_ns / nullif(_total_ns, 0) AS share, _basis AS basis, busy_s, communication_s, idle_s,
        _attributed AS attributed, _iteration_basis AS iteration_basis
    FROM _times
)
SELECT * EXCLUDE (_all) FROM _report ORDER BY ALL;

COMMENT ON MACRO TABLE task_time IS 'Where the time went, per group and basis (trace or log): count (spans); rank_s (summed over processes, overlaps within one counted once; NULL for a log); wall_s (at least one process was in it); share (of the observed wall time); the device''s busy_s, communication_s and idle_s (NULL if unobserved); and iteration_basis. A row with attributed = false is the time in which no process was in any task. tbl names a view or CTE of timings.';

-- needs: _prompt_groups timings task_time is_validation _sum

CREATE OR REPLACE TEMP MACRO waste("by" := ['run', 'role'], tolerance := 1e-6, tbl := '_responses') AS TABLE
WITH _training AS (FROM query_table(tbl) WHERE NOT is_validation(split)),
_shares AS (
    SELECT run, iteration, min(length_unit) AS _unit,
        sum(if(zero_advantage, length_sum, 0)) / nullif(sum(length_sum), 0) AS _share
    FROM _prompt_groups(['run', 'iteration', 'length_unit'], NULL, tolerance, '_training')
    GROUP BY ALL
    HAVING count(DISTINCT length_unit) = 1 AND _share IS NOT NULL
),
_joined AS (
    -- Checkpoints, validation and weight transfer take as long whatever the responses were.
    SELECT true AS _all, * RENAME (wall_s AS _wall_s), if(role = 'Trainer', 0, wall_s * _share) AS _wasted
    FROM task_time(['run', 'iteration', 'role'], 'timings') JOIN _shares USING (run, iteration)
    WHERE attributed
),
_report AS (
    SELECT
        COLUMNS(_keys("by")), _sum(_wall_s) AS wall_s, _sum(_wasted) AS wasted_s,
        wasted_s / nullif(wall_s, 0) AS wasted_share,
        true AS estimate, string_agg(DISTINCT basis, ', ' ORDER BY basis) AS basis,
        string_agg(DISTINCT _unit, ', ' ORDER BY _unit) AS length_unit,
        count(DISTINCT (run, iteration)) AS iterations, min(iteration) AS first_iteration,
        max(iteration) AS last_iteration,
        string_agg(DISTINCT iteration_basis, ', ' ORDER BY iteration_basis) AS iteration_basis
    FROM _joined
    GROUP BY ALL
)
SELECT * EXCLUDE (_all) FROM _report ORDER BY ALL;

COMMENT ON MACRO TABLE waste IS 'An estimate of the time spent on zero-advantage groups. Each role''s wall time in an iteration, wall_s, is apportioned by response length to give wasted_s and wasted_share; the role Trainer gets none. estimate is always true. It covers the iterations that have both training responses and time: their number, first_iteration and last_iteration, with basis and iteration_basis as in task_time. by may hold run, role and iteration. tbl defaults to responses().';

-- needs: _keyed _sum succeeded

-- Episodes of one seed, and responses to one prompt, are not independent, so a test needs one value for each of those.
CREATE OR REPLACE TEMP MACRO unit_samples(
    metric := 'reward', "by" := [], success_threshold := NULL, tbl := 'episodes'
) AS TABLE
WITH _values AS MATERIALIZED (
    SELECT COLUMNS(_keys("by")), hash(*COLUMNS(_keys("by"))) AS _group, seed::VARCHAR AS _seed, run AS _run,
        CASE WHEN prompt_id IS NOT NULL THEN concat_ws('/', env, prompt_id) END AS _prompt, length_unit AS _length_unit,
        CASE metric
            WHEN 'reward' THEN total_reward
            WHEN 'length' THEN length
            WHEN 'success' THEN succeeded(total_reward, success, success_threshold)::DOUBLE
            ELSE error('The metric is reward, success or length.')
        END AS _value
    FROM (SELECT true AS _all, * FROM query_table(tbl))
),
_known AS (FROM _values WHERE isfinite(_value)),
_means AS (
    SELECT _group, 'seeds' AS _unit, coalesce(_seed, '') AS _id, _sum(_value) / count(*) AS _mean FROM _known
    GROUP BY ALL
    UNION ALL
    SELECT _group, 'runs', _run, _sum(_value) / count(*) FROM _known GROUP BY ALL
    UNION ALL
    SELECT _group, 'prompts', coalesce(_prompt, ''), _sum(_value) / count(*) FROM _known GROUP BY ALL
),
_units AS (
    SELECT _group, map_from_entries(list((_unit, _entries))) AS _by_unit
    FROM (SELECT _group, _unit, map_from_entries(list((_id, _mean) ORDER BY _id)) AS _entries FROM _means GROUP BY ALL)
    GROUP BY _group
),
_episodes AS (
    SELECT COLUMNS(_keys("by")), _group, count(*) AS _total, count(_kept) AS _n, max(_kept) - min(_kept) AS _range,
        if(_range = 0, min(_kept), _sum(_kept) / _n) AS _mean, list(_kept) AS _list,
        string_agg(DISTINCT _length_unit, ', ' ORDER BY _length_unit) AS _length_unit
    FROM (SELECT *, if(isfinite(_value), _value, NULL) AS _kept FROM _values)
    GROUP BY ALL
),
_report AS (
    SELECT COLUMNS(_keys("by")), _n AS n, _total - _n AS left_out, _mean AS mean,
        CASE WHEN _range = 0 THEN 0 WHEN isfinite(_mean) THEN _std(_list, _n, _mean, _zoom(_range)) END
            AS std,
        _by_unit['seeds'] AS seeds, _by_unit['runs'] AS runs, _by_unit['prompts'] AS prompts,
        _length_unit AS measured_in
    FROM _episodes LEFT JOIN _units USING (_group)
)
SELECT * EXCLUDE (_all) FROM _report ORDER BY ALL;

COMMENT ON MACRO TABLE unit_samples IS 'What an interval on reward, success or length is taken over. n, mean and std (population) are of the episodes with a finite value, and left_out counts the others. seeds, runs and prompts map each of those to its mean. measured_in is the unit of length.';

-- needs: _runs

CREATE OR REPLACE TEMP VIEW runs AS
SELECT run, framework, algorithm, backend, config_basis FROM _runs;

COMMENT ON VIEW runs IS 'One row per run.';
COMMENT ON COLUMN runs.run IS 'The name of the run.';
COMMENT ON COLUMN runs.framework IS 'The framework of its MSTX config. NULL if none was named and no task name matched.';
COMMENT ON COLUMN runs.algorithm IS 'The algorithm of its MSTX config. NULL when framework is.';
COMMENT ON COLUMN runs.backend IS 'Megatron, fsdp or unknown.';
COMMENT ON COLUMN runs.config_basis IS 'How the config was chosen.';

-- needs: runs sources

CREATE OR REPLACE TEMP VIEW run_overview AS
SELECT
    run, count(*) AS sources, sum(episodes)::BIGINT AS episodes, sum(rows)::BIGINT AS rows,
    string_agg(DISTINCT reader, ', ' ORDER BY reader) AS readers, sum(len(warnings))::BIGINT AS warnings,
    framework, algorithm, backend, config_basis
FROM runs JOIN sources USING (run)
GROUP BY ALL
ORDER BY run;

COMMENT ON VIEW run_overview IS 'One row per run, with the totals of its sources. It is what `rollscope runs` prints.';
COMMENT ON COLUMN run_overview.run IS 'The run.';
COMMENT ON COLUMN run_overview.sources IS 'How many sources it has.';
COMMENT ON COLUMN run_overview.episodes IS 'Their episodes.';
COMMENT ON COLUMN run_overview.rows IS 'Their rows, as in sources.';
COMMENT ON COLUMN run_overview.readers IS 'The readers that read them.';
COMMENT ON COLUMN run_overview.warnings IS 'How many warnings they have.';
COMMENT ON COLUMN run_overview.framework IS 'As in runs.';
COMMENT ON COLUMN run_overview.algorithm IS 'As in runs.';
COMMENT ON COLUMN run_overview.backend IS 'As in runs.';
COMMENT ON COLUMN run_overview.config_basis IS 'As in runs.';

-- needs: _stored

CREATE OR REPLACE TEMP VIEW spans AS
SELECT run, source, host, pid, rank, name, start_ns, end_ns, tid, kind
FROM _stored('spans')
WHERE kind <> 'autograd';

COMMENT ON VIEW spans IS 'One row per host-side range of a trace. Device copies of ranges are never here.';
COMMENT ON COLUMN spans.run IS 'The run.';
COMMENT ON COLUMN spans.source IS 'The trace that it came from.';
COMMENT ON COLUMN spans.host IS 'The host. NULL if the trace does not say.';
COMMENT ON COLUMN spans.pid IS 'The process. NULL if the trace does not say.';
COMMENT ON COLUMN spans.rank IS 'The rank. NULL if the trace does not say. Ranks can repeat between worker groups.';
COMMENT ON COLUMN spans.name IS 'The name of the range.';
COMMENT ON COLUMN spans.start_ns IS 'Its start, in nanoseconds on the epoch clock where the file allows.';
COMMENT ON COLUMN spans.end_ns IS 'Its end, on the same clock.';
COMMENT ON COLUMN spans.tid IS 'The thread. NULL if the trace does not say.';
COMMENT ON COLUMN spans.kind IS 'range, or function for an Ascend framework event that may be a record_function range.';

-- needs: _stored

CREATE OR REPLACE TEMP VIEW steps AS FROM _stored('steps');

COMMENT ON VIEW steps IS 'One row per environment transition. transitions(run) has the other columns.';
COMMENT ON COLUMN steps.run IS 'The run.';
COMMENT ON COLUMN steps.episode_id IS 'The episode.';
COMMENT ON COLUMN steps.step IS 'The source''s own step number, or else the position in the episode, from 0.';
COMMENT ON COLUMN steps.reward IS 'The reward. NULL if the source has none.';
COMMENT ON COLUMN steps.terminated IS 'The step reached a terminal state. NULL if the source cannot tell.';
COMMENT ON COLUMN steps.truncated IS 'The episode was cut off at this step. NULL if the source cannot tell.';

-- needs: _stored

-- Runs differ in the shapes of their observations, so their files are only ever read one run at a time.
CREATE OR REPLACE TEMP MACRO transitions(run, episode_id := NULL) AS TABLE
FROM read_parquet(
    [getvariable('_folder') || 'empty.parquet'] || [
        getvariable('_folder') || f['path']
        FOR f IN from_json(
            getvariable('_manifest') -> 'files',
            '[{"path": "VARCHAR", "table": "VARCHAR", "run": "VARCHAR", "first_id": "BIGINT", "last_id": "BIGINT"}]'
        )
        IF f['table'] = 'steps' AND f['run'] = run
            AND coalesce(episode_id BETWEEN f['first_id'] AND f['last_id'], true)
    ],
    union_by_name = true, hive_partitioning = false, can_have_nan = true
) AS _steps
WHERE episode_id IS NULL OR _steps.episode_id = episode_id;

COMMENT ON MACRO TABLE transitions IS 'The steps of one run with all of their source''s columns: observation, action, next_observation and the rest. With episode_id, those of one episode, read from its file alone.';

-- needs: _tasks _log_timings

-- How many iterations were counted for the processes that update the actor. If they differ, a capture is missing.
CREATE OR REPLACE TEMP VIEW _iteration_counts AS
SELECT run, coalesce(min(counted) FILTER (updates), max(counted)) AS fewest, max(counted) AS most,
    bool_or(unmapped) AS unmapped
FROM (
    SELECT run, count(DISTINCT iteration) AS counted, bool_or(task = 'update_actor') AS updates,
        bool_or(iteration IS NULL) AS unmapped
    FROM _tasks
    WHERE iteration_basis IN ('count', 'given')
    GROUP BY run, process
)
GROUP BY run;

-- The logged tasks that a traced iteration lacks, and their share of its logged time.
CREATE OR REPLACE TEMP VIEW _untraced_timers AS
WITH traced AS (SELECT DISTINCT run, iteration, task, true AS is_traced FROM _tasks)
SELECT run, list(DISTINCT task ORDER BY task) FILTER (is_traced IS NULL) AS tasks,
    sum(seconds) FILTER (is_traced IS NULL) / nullif(sum(seconds), 0) AS share
FROM (FROM _log_timings SEMI JOIN traced USING (run, iteration) WHERE attributed)
LEFT JOIN traced USING (run, iteration, task)
GROUP BY run;

-- A forward pass is an outermost FSDP1 forward, or runs from FSDP2's root_pre_forward to its last post_forward before
-- any backward operator. The backward pass covers the autograd operators up to the next forward.
-- tbl has the columns of _pass_marks.
CREATE OR REPLACE TEMP MACRO _fsdp_passes(tbl) AS TABLE
WITH marks AS (
    SELECT span, mark, start_ns, end_ns, row_number() OVER in_order AS position,
        -- A forward inside an autograd operator is recomputation, and one inside a forward is a wrapped module's.
        mark = 'autograd' OR coalesce(end_ns > max(end_ns) FILTER (mark IN ('autograd', 'fsdp1_forward'))
            OVER (in_order ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), true) AS counts
    FROM query_table(tbl)
    WHERE backend = 'fsdp' AND mark <> 'verl'
    WINDOW in_order AS (PARTITION BY span ORDER BY start_ns, end_ns DESC, mark)
),
numbered AS (
    SELECT *, sum((mark IN ('fsdp1_forward', 'fsdp2_start'))::INTEGER) OVER (PARTITION BY span ORDER BY position)
        AS pass
    FROM marks
    WHERE counts
),
phased AS (
    SELECT *, bool_or(mark = 'autograd') OVER (PARTITION BY span, pass ORDER BY position) AS after_backward
    FROM numbered
)
SELECT span, if(mark = 'autograd', 'BP', 'FP') AS micro_batch_type, min(start_ns) AS start_ns, max(end_ns) AS end_ns
FROM phased
WHERE pass > 0 AND (mark = 'autograd' OR NOT after_backward)
GROUP BY span, pass, micro_batch_type;

-- needs: episodes evaluate timings task_time _logged is_validation

CREATE OR REPLACE TEMP VIEW iterations AS
WITH _training AS (FROM episodes WHERE iteration IS NOT NULL AND NOT is_validation(split)),
_validation AS (FROM episodes WHERE iteration IS NOT NULL AND is_validation(split)),
training AS (SELECT run, iteration, episodes, mean_reward FROM evaluate(['run', 'iteration'], tbl := '_training')),
validation AS (
    SELECT run, iteration, mean_reward AS validation_reward FROM evaluate(['run', 'iteration'], tbl := '_validation')
),
logged AS (SELECT run, iteration, value AS logged_reward FROM _logged WHERE name = 'critic/score/mean'),
roles AS (
    SELECT run, iteration, map(list(role ORDER BY role), list(wall_s ORDER BY role)) AS role_s,
        arg_max(wall_s / nullif(share, 0), (share, role)) AS wall_s, any_value(basis) AS basis
    FROM (
        FROM task_time(['run', 'iteration', 'role'], 'timings')
        WHERE iteration IS NOT NULL
        -- A capture without tasks does not displace the log.
        QUALIFY basis = max(basis) FILTER (attributed) OVER (PARTITION BY run, iteration)
    )
    GROUP BY run, iteration
)
SELECT run, iteration, episodes, mean_reward, validation_reward, logged_reward, wall_s,
    role_s['ActorRollout'] AS rollout_s, role_s['Actor'] AS actor_s, role_s['Reference'] AS reference_s,
    role_s['Critic'] AS critic_s, role_s['Reward'] AS reward_s, role_s['Trainer'] AS trainer_s,
    role_s['unattributed'] AS unattributed_s, role_s, basis
FROM training
FULL JOIN validation USING (run, iteration) FULL JOIN logged USING (run, iteration)
FULL JOIN roles USING (run, iteration)
ORDER BY run, iteration;

COMMENT ON VIEW iterations IS 'One row per run and iteration, with its reward beside its wall time per role.';
COMMENT ON COLUMN iterations.run IS 'The run.';
COMMENT ON COLUMN iterations.iteration IS 'The trainer step.';
COMMENT ON COLUMN iterations.episodes IS 'Its episodes, less those of validation. NULL if there are none.';
COMMENT ON COLUMN iterations.mean_reward IS 'Their mean return. NULL if there are none.';
COMMENT ON COLUMN iterations.validation_reward IS 'The mean return of its validation episodes. NULL if there are none.';
COMMENT ON COLUMN iterations.logged_reward IS 'The trainer''s own critic/score/mean. NULL if it is not logged.';
COMMENT ON COLUMN iterations.wall_s IS 'Its observed wall time, in seconds. NULL if it was not timed.';
COMMENT ON COLUMN iterations.rollout_s IS 'Wall seconds of the role ActorRollout. NULL if unobserved.';
COMMENT ON COLUMN iterations.actor_s IS 'Wall seconds of the role Actor. NULL if unobserved.';
COMMENT ON COLUMN iterations.reference_s IS 'Wall seconds of the role Reference. NULL if unobserved.';
COMMENT ON COLUMN iterations.critic_s IS 'Wall seconds of the role Critic. NULL if unobserved.';
COMMENT ON COLUMN iterations.reward_s IS 'Wall seconds of the role Reward. NULL if unobserved.';
COMMENT ON COLUMN iterations.trainer_s IS 'Wall seconds of the role Trainer. NULL if unobserved.';
COMMENT ON COLUMN iterations.unattributed_s IS 'Wall seconds in no task. NULL if unknown.';
COMMENT ON COLUMN iterations.role_s IS 'Wall seconds by role, for any config''s roles.';
COMMENT ON COLUMN iterations.basis IS 'trace or log. NULL if it was not timed.';

-- Each outermost FP range is a forward pass, and the BP ranges inside it are its layers. The k-th backward pass takes
-- as many of the BP ranges outside forwards as the k-th forward had layers, which holds under 1F1B too.
-- A BP range that no pass takes is returned with a NULL type. tbl has the columns of _pass_marks.
CREATE OR REPLACE TEMP MACRO _megatron_passes(tbl) AS TABLE
WITH ordered AS (
    SELECT span, mark, start_ns, end_ns, row_number() OVER in_order AS position,
        coalesce(end_ns <= max(end_ns) FILTER (mark = 'FP')
            OVER (in_order ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), false)
            AS in_forward
    FROM query_table(tbl)
    WHERE mark IN ('FP', 'BP')
    WINDOW in_order AS (PARTITION BY span ORDER BY start_ns, end_ns DESC, mark DESC)
),
ranges AS (
    SELECT *, sum((mark = 'FP' AND NOT in_forward)::INTEGER) OVER (PARTITION BY span ORDER BY position) AS forward
    FROM ordered
),
forwards AS (
    SELECT span, forward, min(start_ns) AS start_ns, max(end_ns) AS end_ns,
        greatest(1, count(*) FILTER (mark = 'BP')) AS layers,
        sum(layers) OVER (PARTITION BY span ORDER BY forward) AS last_taken
    FROM ranges
    WHERE mark = 'FP' OR in_forward
    GROUP BY span, forward
),
backward_work AS (
    SELECT span, start_ns, end_ns, position,
        CASE WHEN forward > 0 THEN row_number() OVER (PARTITION BY span, forward > 0 ORDER BY position) END AS turn
    FROM ranges
    WHERE mark = 'BP' AND NOT in_forward
)
SELECT span, 'FP' AS micro_batch_type, start_ns, end_ns FROM forwards
UNION ALL
SELECT b.span, if(f.forward IS NULL, NULL, 'BP'), min(b.start_ns), max(b.end_ns)
FROM backward_work AS b ASOF LEFT JOIN forwards AS f ON f.span = b.span AND b.turn <= f.last_taken
GROUP BY b.span, f.forward, if(f.forward IS NULL, position, NULL);

-- needs: _task_spans _runs _micro_batch_lookup

-- The ranges that can mark a pass, each with the task span that it lies wholly inside, on any thread. Joining within a
-- capture keeps the work linear in the number of ranks.
CREATE OR REPLACE TEMP VIEW _pass_marks AS
WITH candidates AS (
    SELECT hash(source_id, pid) AS capture, name, start_ns, end_ns,
        CASE
            WHEN name LIKE 'autograd::engine%' THEN 'autograd'
            WHEN name = 'FullyShardedDataParallel.forward' THEN 'fsdp1_forward'
            WHEN name = 'FSDP::root_pre_forward' THEN 'fsdp2_start'
            WHEN name LIKE 'FSDP::post_forward%' THEN 'fsdp2_end'
            WHEN regexp_full_match(name, 'micro_batch_?\d+') THEN 'verl'
        END AS mark
    FROM _stored('spans')
    WHERE mark IS NOT NULL OR name IN (SELECT micro_batch FROM _run_micro_batches)
)
SELECT t.span, r.backend, c.name, c.start_ns, c.end_ns,
    if(r.backend = 'Megatron', coalesce(m.micro_batch_type, mark), mark) AS mark
FROM candidates AS c
JOIN _task_spans AS t ON t.capture = c.capture AND t.start_ns <= c.start_ns AND c.end_ns <= t.end_ns AND t.outermost
JOIN _runs AS r USING (run)
LEFT JOIN _micro_batch_lookup() AS m ON m.run = t.run AND m.name = t.name AND m.micro_batch = c.name;

-- needs: _tasks _pass_marks _megatron_passes _fsdp_passes

CREATE OR REPLACE TEMP VIEW _micro_batches AS
WITH _marks AS MATERIALIZED (FROM _pass_marks),
passes AS MATERIALIZED (
    FROM _megatron_passes('_marks') WHERE micro_batch_type IS NOT NULL
    UNION ALL
    FROM _fsdp_passes('_marks')
),
found AS (
    FROM passes
    UNION ALL
    SELECT span, NULL, start_ns, end_ns FROM _marks ANTI JOIN passes USING (span) WHERE mark = 'verl'
)
SELECT t.* REPLACE (f.start_ns AS start_ns, f.end_ns AS end_ns), micro_batch_type
FROM found AS f JOIN _tasks AS t USING (span)
-- Where one task lies inside another, a pass belongs to the inner one.
QUALIFY rank()
    OVER (PARTITION BY capture, f.start_ns, f.end_ns, micro_batch_type ORDER BY t.end_ns - t.start_ns, span) = 1;

CREATE OR REPLACE TEMP VIEW micro_batches AS
SELECT run, rank, iteration, role, task, micro_batch_type, start_ns, end_ns, source, host, pid, framework, algorithm,
    backend
FROM _micro_batches;

CREATE OR REPLACE TEMP VIEW stray_backward_ranges AS
SELECT run, rank, iteration, task, count(*) AS ranges
FROM _megatron_passes('_pass_marks') JOIN _tasks USING (span)
WHERE micro_batch_type IS NULL
GROUP BY ALL;

COMMENT ON VIEW micro_batches IS 'One row per forward or backward pass, found by the rule of the run''s backend.';
COMMENT ON COLUMN micro_batches.run IS 'The run.';
COMMENT ON COLUMN micro_batches.rank IS 'As in tasks.';
COMMENT ON COLUMN micro_batches.iteration IS 'As in tasks.';
COMMENT ON COLUMN micro_batches.role IS 'As in tasks.';
COMMENT ON COLUMN micro_batches.task IS 'The task that it lies inside.';
COMMENT ON COLUMN micro_batches.micro_batch_type IS 'FP or BP. NULL for verl''s micro_batch<i> ranges, which cover both.';
COMMENT ON COLUMN micro_batches.start_ns IS 'Its start, in nanoseconds.';
COMMENT ON COLUMN micro_batches.end_ns IS 'Its end, in nanoseconds.';
COMMENT ON COLUMN micro_batches.source IS 'As in spans.';
COMMENT ON COLUMN micro_batches.host IS 'As in spans.';
COMMENT ON COLUMN micro_batches.pid IS 'As in spans.';
COMMENT ON COLUMN micro_batches.framework IS 'As in runs.';
COMMENT ON COLUMN micro_batches.algorithm IS 'As in runs.';
COMMENT ON COLUMN micro_batches.backend IS 'As in runs.';
COMMENT ON VIEW stray_backward_ranges IS 'Megatron BP ranges that are in no pass: they come before any forward, or after every forward has had its share.';
COMMENT ON COLUMN stray_backward_ranges.run IS 'The run.';
COMMENT ON COLUMN stray_backward_ranges.rank IS 'As in tasks.';
COMMENT ON COLUMN stray_backward_ranges.iteration IS 'As in tasks.';
COMMENT ON COLUMN stray_backward_ranges.task IS 'The task that they lie inside.';
COMMENT ON COLUMN stray_backward_ranges.ranges IS 'How many there are.';

-- needs: _timings _micro_batches

CREATE OR REPLACE TEMP MACRO pass_timings() AS TABLE
WITH whole AS MATERIALIZED (FROM _timings),
passes AS MATERIALIZED (SELECT span, micro_batch_type, start_ns, end_ns FROM _micro_batches),
_frames AS (
    SELECT span AS _key, start_ns, end_ns, true AS _is_frame FROM whole SEMI JOIN passes USING (span)
    UNION ALL
    SELECT span, start_ns, end_ns, false FROM passes
),
pieces AS (
    SELECT *, true AS is_span FROM passes
    UNION ALL BY NAME
    SELECT _key AS span, start_ns, end_ns, false AS is_span FROM _uncovered('_frames')
)
SELECT w.* EXCLUDE (span, outermost)
    REPLACE (p.start_ns AS start_ns, p.end_ns AS end_ns, (p.end_ns - p.start_ns) / 1e9 AS seconds,
        p.is_span AS is_span),
    micro_batch_type
FROM pieces AS p JOIN whole AS w USING (span)
UNION ALL BY NAME
SELECT * EXCLUDE (span, outermost) FROM whole ANTI JOIN passes USING (span) WHERE outermost IS NOT false;

COMMENT ON MACRO TABLE pass_timings IS 'The rows of timings with each task divided into its passes and the rest, and with micro_batch_type, which is NULL for the rest. Give it to task_time through a CTE.';

-- needs: _keyed _merged

CREATE OR REPLACE TEMP MACRO _task_keys("by") AS
    _keys(['run', 'task'] || [name FOR name IN "by" IF lower(name) NOT IN ('run', 'task')]);

CREATE OR REPLACE TEMP MACRO stragglers("by" := [], tbl := 'tasks') AS TABLE
WITH _spans AS MATERIALIZED (
    SELECT *, hash(*COLUMNS(_task_keys("by"))) AS _group,
        {_group: _group, _round: hash(run, task, iteration), _who: {rank: rank, host: host, pid: pid}} AS _key
    FROM (SELECT true AS _all, * FROM query_table(tbl) WHERE NOT is_driver)
),
_each AS (
    SELECT _key._group, _key._round, _key._who, sum(end_ns - start_ns)::BIGINT AS _ns FROM _merged('_spans')
    GROUP BY ALL
),
-- One task in one iteration is a round. Only the processes observed in it are compared.
_rounds AS (
    SELECT _group, if(min(_ns) < max(_ns), first(_who ORDER BY _ns DESC, _who), NULL) AS _who, count(*) AS _ranks,
        max(_ns) AS _most,
        (2 * median(_ns))::BIGINT AS _twice_median, max(_ns) * count(*) - sum(_ns) AS _waited
    FROM _each
    GROUP BY _group, _round
    HAVING count(*) > 1
),
_slowest AS (
    SELECT _group, _who, count(*) AS _times,
        (sum(_most) - sum(_twice_median) / 2) / count(*) / 1e9 AS _excess_s,
        2 * sum(_most) / nullif(sum(_twice_median), 0) AS _ratio,
        sum(count(*)) OVER _all_ranks AS _iterations, max(max(_ranks)) OVER _all_ranks AS _ranks,
        sum(sum(_waited)) OVER _all_ranks / 1e9 AS _waited_s
    FROM _rounds
    GROUP BY _group, _who
    WINDOW _all_ranks AS (PARTITION BY _group)
    QUALIFY row_number() OVER (PARTITION BY _group ORDER BY _who IS NULL, _times DESC, _excess_s DESC, _who) = 1
),
_report AS (
    SELECT COLUMNS(_task_keys("by")), _who.rank AS rank, _who.host AS host, _who.pid AS pid,
        if(_who IS NULL, 0, _times) AS times_slowest,
        _iterations::BIGINT AS iterations, _ranks AS ranks, _excess_s AS excess_s, _ratio AS ratio,
        _waited_s AS waited_s
    FROM (SELECT DISTINCT COLUMNS(_task_keys("by")), _group FROM _spans) JOIN _slowest USING (_group)
)
SELECT * EXCLUDE (_all) FROM _report ORDER BY ALL;

COMMENT ON MACRO TABLE stragglers IS 'Per run, task and any columns in by, the rank (with host and pid) that was slowest most often, or NULL if all were always equal: times_slowest of iterations, among ranks; excess_s and ratio, its mean lead over the median when it was; and waited_s, by how much all others were shorter than the slowest, over all iterations. tbl names a view or CTE of tasks.';

-- needs: _micro_batches

CREATE OR REPLACE TEMP VIEW timeline AS
WITH labels AS (
    SELECT process, concat_ws(' ',
        coalesce('rank ' || rank, 'process'),
        CASE WHEN rank IS NULL OR count(*) OVER (PARTITION BY run, rank) > 1 THEN '(' || concat_ws(':', host, pid)
            || ')' END
    ) AS label
    FROM (SELECT DISTINCT process, run, rank, host, pid FROM _captures)
)
SELECT run, label AS process, rank, iteration, role, task, kind, start_ns, end_ns
FROM (
    SELECT *, 'task' AS kind FROM _tasks
    UNION ALL BY NAME
    SELECT *, coalesce(micro_batch_type, 'micro-batch') AS kind FROM _micro_batches
)
JOIN labels USING (process);

COMMENT ON VIEW timeline IS 'One row per task and per micro-batch: the bars that an exported trace has.';
COMMENT ON COLUMN timeline.run IS 'The run.';
COMMENT ON COLUMN timeline.process IS 'A label: the rank, with host and pid where that is not enough.';
COMMENT ON COLUMN timeline.rank IS 'As in tasks.';
COMMENT ON COLUMN timeline.iteration IS 'As in tasks.';
COMMENT ON COLUMN timeline.role IS 'As in tasks.';
COMMENT ON COLUMN timeline.task IS 'As in tasks.';
COMMENT ON COLUMN timeline.kind IS 'task, FP, BP, or micro-batch where the type is unknown.';
COMMENT ON COLUMN timeline.start_ns IS 'Its start, in nanoseconds.';
COMMENT ON COLUMN timeline.end_ns IS 'Its end, in nanoseconds.';

-- A bounded part of one run's timeline: `iterations` of them, evenly spread, which share `bars`, with at most `each` in
-- one. Tasks come before passes, and a process has all of either or none, so that no gap is an artefact.
-- A process and kind that is left out keeps one row, without times.
CREATE OR REPLACE TEMP MACRO _timeline_sample(iterations, bars, "each", tbl) AS TABLE
WITH _bars AS MATERIALIZED (SELECT *, kind <> 'task' AS is_pass FROM query_table(tbl)),
_numbered AS (
    SELECT iteration, min(start_ns) AS _origin, row_number() OVER (ORDER BY iteration) - 1 AS _n,
        count(*) OVER () AS traced
    FROM _bars
    GROUP BY iteration
),
_chosen AS (FROM _numbered WHERE _n IN [i * (traced - 1) // greatest(iterations - 1, 1) FOR i IN range(iterations)]),
_lanes AS (
    SELECT iteration, process, rank, is_pass, _origin, traced,
        sum(count(*)) OVER (PARTITION BY iteration ORDER BY is_pass, rank, process)
            <= least("each", bars // least(traced, iterations)) AS _fits
    FROM (SELECT b.*, _origin, traced FROM _bars AS b JOIN _chosen AS c ON b.iteration IS NOT DISTINCT FROM c.iteration)
    GROUP BY iteration, process, rank, is_pass, _origin, traced
)
SELECT l.iteration, l.process, l.is_pass, role, task, kind, start_ns - _origin AS offset_ns,
    end_ns - start_ns AS duration_ns, traced
FROM _lanes AS l
LEFT JOIN _bars AS b
    ON b.iteration IS NOT DISTINCT FROM l.iteration AND b.process = if(_fits, l.process, NULL) AND b.is_pass = l.is_pass
ORDER BY l.iteration, l.rank, l.process, l.is_pass, offset_ns, duration_ns DESC, task, kind;

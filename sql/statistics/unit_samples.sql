-- needs: _keyed _sum succeeded _with_training_seed

-- Episodes of one seed, and responses to one prompt, are not independent, so a test needs one value for each of those.
CREATE OR REPLACE TEMP MACRO unit_samples(
    metric := 'reward', "by" := [], success_threshold := NULL, tbl := 'episodes', any_seed := false
) AS TABLE
WITH _values AS MATERIALIZED (
    SELECT COLUMNS(_keys("by")), hash(*COLUMNS(_keys("by"))) AS _group,
        _training_seed::VARCHAR AS _seed, run AS _run,
        CASE WHEN prompt_id IS NOT NULL THEN concat_ws('/', env, prompt_id) END AS _prompt, length_unit AS _length_unit,
        CASE metric
            WHEN 'reward' THEN total_reward
            WHEN 'length' THEN length
            WHEN 'success' THEN succeeded(total_reward, success, success_threshold)::DOUBLE
            ELSE error('The metric is reward, success or length.')
        END AS _value
    FROM (SELECT true AS _all, * FROM _with_training_seed(tbl, any_seed))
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

COMMENT ON MACRO TABLE unit_samples IS 'What an interval on reward, success or length is taken over. n, mean and std (population) are of the episodes with a finite value, and left_out counts the others. seeds, runs and prompts map each of those to its mean. The seeds of reset_seeded_sources count as unknown, unless any_seed is true. measured_in is the unit of length.';

-- needs: _keyed _merged _with_trial

CREATE OR REPLACE TEMP MACRO _task_keys("by") AS
    _keys(['run', 'task'] || [name FOR name IN "by" IF lower(name) NOT IN ('run', 'task')]);

CREATE OR REPLACE TEMP MACRO stragglers("by" := [], tbl := 'tasks') AS TABLE
WITH _spans AS MATERIALIZED (
    SELECT *, hash(*COLUMNS(_task_keys("by"))) AS _group,
        {_group: _group, _round: hash(run, trial, task, iteration), _who: {rank: rank, host: host, pid: pid}} AS _key
    FROM (SELECT true AS _all, * FROM _with_trial(tbl) WHERE NOT is_driver)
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

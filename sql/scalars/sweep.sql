-- needs: _values_of _margin_of _keyed settings

CREATE OR REPLACE TEMP MACRO lower_is_better(metric) AS
    metric = 'step_s' OR regexp_matches(
        metric, '(?i)loss|(^|[^a-z])(errors?|err|mse|mae|rmse|nll|perplexity|ppl|regret|cost|latency)($|[^a-z])|^timing'
    );

-- A trial ended early if it got less than this share of the way that the middle trial of its setting, or env, got.
CREATE OR REPLACE TEMP MACRO _early_share() AS 0.9;

-- One row per trial. `chosen` is from _numbered_trials, and `logged` has the columns of _values_of.
CREATE OR REPLACE TEMP MACRO _trial_scores("by", last_share, last_points, reach, is_lower_better, chosen, logged) AS TABLE
WITH _points AS MATERIALIZED (
    SELECT _trial, iteration AS _x, avg(value) AS _y FROM query_table(logged) GROUP BY ALL
),
_ends AS (
    SELECT _trial, min(if(_y IS NULL, NULL, _x)) AS _first, max(if(_y IS NULL, NULL, _x)) AS _last, count(_y) AS _count,
        bool_or(_y IS NULL OR NOT isfinite(_y)) AS _is_unsound
    FROM _points
    GROUP BY _trial
    HAVING _count > 0
),
_scopes AS (
    SELECT _trial, _group, hash(*COLUMNS(_keys([key FOR key IN "by" IF lower(key) = 'env']))) AS _scope
    FROM query_table(chosen)
),
_frames AS MATERIALIZED (
    SELECT _trial, _group, _first, _last, _count, _is_unsound,
        max(_first) OVER _env AS _shared_from, min(_last) OVER _env AS _shared_to, min(_first) OVER _env AS _start,
        -- The sign makes it the later of two middle ones.
        greatest(-quantile_disc(-_last, 0.5) OVER _env, -quantile_disc(-_last, 0.5) OVER (PARTITION BY _group))
            AS _usual_last,
        _last - _start < _early_share() * (_usual_last - _start) AS _is_early,
        _last - floor((_last - _first) * last_share::DOUBLE + 1e-9)::BIGINT AS _tail_from
    FROM _ends JOIN _scopes USING (_trial)
    WINDOW _env AS (PARTITION BY _scope)
),
_segments AS (
    SELECT *, lag(_x) OVER _in_order AS _x_before, lag(_y) OVER _in_order AS _y_before,
        row_number() OVER _in_order AS _position
    FROM _points
    WHERE _y IS NOT NULL
    WINDOW _in_order AS (PARTITION BY _trial ORDER BY _x)
),
_parts AS (
    SELECT _trial, _x, _y, if(last_points IS NULL, _x >= _tail_from, _position > _count - last_points) AS _is_in_tail,
        -- The part of the line from the point before that lies over the shared iterations, and its height halfway.
        greatest(_x_before, _shared_from) AS _left, least(_x, _shared_to) AS _right,
        _y_before + (_y - _y_before) * ((_left + _right) / 2 - _x_before) / (_x - _x_before) AS _height
    FROM _segments JOIN _frames USING (_trial)
),
_sums AS (
    SELECT _trial, favg(if(_is_in_tail, _y, NULL)) AS _value,
        fsum(if(_right > _left, _height * (_right - _left), NULL)) AS _area,
        min(if(isfinite(_y) AND if(is_lower_better, _y <= reach, _y >= reach), _x, NULL)) AS _reached_at
    FROM _parts
    GROUP BY _trial
)
SELECT _trial, _group, _last, _usual_last, _start, _shared_from, _shared_to, _is_early, _is_unsound, _value, _reached_at,
    _area / (_shared_to - _shared_from) AS _auc
FROM _sums JOIN _frames USING (_trial);

-- One row per group. `scores` is from _trial_scores. _values are those of the trials that count.
CREATE OR REPLACE TEMP MACRO _setting_scores(include_early, scores) AS TABLE
SELECT _group, count(*) AS trials, count(*) FILTER (_is_early) AS ended_early,
    include_early OR ended_early < trials AS _is_ranked,
    list_sort(if(include_early OR ended_early = trials, list(_value), list(_value) FILTER (NOT _is_early))) AS _values,
    _mean_of(_values) AS value, _mean_of(list_sort(list(_auc))) AS auc, count(_reached_at) AS reached,
    CASE WHEN 2 * reached > trials THEN median(_reached_at::DOUBLE) END AS reached_at
FROM query_table(scores)
GROUP BY _group;

-- The groups in order, the best first. It has the columns of sweep, and _group, _values and _is_ranked.
CREATE OR REPLACE TEMP MACRO _sweep("by", is_lower_better, include_early, chosen, scores) AS TABLE
WITH _report AS (
    SELECT COLUMNS(_keys("by")), s.trials, s.value, s.value - _margin_of(_values, s.value) AS ci_low,
        s.value + _margin_of(_values, s.value) AS ci_high, s.auc, s.reached, s.reached_at, s.ended_early,
        _group, _values, _is_ranked AND isfinite(s.value) AS _is_ranked
    FROM (SELECT DISTINCT COLUMNS(_keys("by")), _group FROM query_table(chosen))
    JOIN _setting_scores(include_early, scores) AS s USING (_group)
)
SELECT * EXCLUDE (_all) FROM _report
ORDER BY COLUMNS(_keys([key FOR key IN "by" IF lower(key) = 'env'])), NOT _is_ranked,
    if(is_lower_better, value, -value), COLUMNS(_keys("by"));

CREATE OR REPLACE TEMP MACRO sweep(
    metric := 'reward', "by" := ['env', 'setting'], last_share := 0.1, last_points := NULL, reach := NULL,
    lower := NULL, include_early := false, tbl := 'settings'
) AS TABLE
WITH _chosen AS MATERIALIZED (FROM _numbered_trials("by", tbl)),
_chosen_values AS (FROM _values_of(metric, '_chosen')),
_scores AS (
    FROM _trial_scores(
        "by", last_share, last_points, reach, coalesce(lower, lower_is_better(metric)), '_chosen', '_chosen_values'
    )
)
SELECT * EXCLUDE (_group, _values, _is_ranked) REPLACE (if(reach IS NULL, NULL, reached) AS reached)
FROM _sweep("by", coalesce(lower, lower_is_better(metric)), include_early, '_chosen', '_scores');

COMMENT ON MACRO lower_is_better IS 'Whether a name is that of a loss, an error, a cost or a time.';
COMMENT ON MACRO TABLE sweep IS 'One row per group of the columns in by, the best first within each env if by has env: trials; value, the mean over trials of each one''s mean over the last_share of its iterations, or over its last_points; ci_low and ci_high (95%; NULL for one trial); auc, the mean height over the iterations that the env''s trials share; reached and reached_at (NULL without reach); and ended_early, the trials that are left out of value unless include_early. A group with only those, or with NaN, comes last. lower says that lower is better, by default as lower_is_better does. The command adds the verdict. tbl names a view or CTE with run, trial and the columns in by.';

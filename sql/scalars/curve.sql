-- needs: _values_of _margin_of _keyed trials

-- `chosen` is from _numbered_trials, and `logged` has the columns of _values_of.
-- _absent is a trial that has ended or not begun at the point. Such a point is not kept, unless the curve has no other.
-- Without `points`, a curve has up to `most_points`. _bin_holds says what a point's mean hides: its iterations, and the
-- mean over its trials of each one's least and greatest value, with the x of the most extreme.
CREATE OR REPLACE TEMP MACRO _curve_points("by", points, most_points, along, chosen, logged) AS TABLE
WITH _placed AS MATERIALIZED (
    SELECT _trial, iteration, if(along = 'time', elapsed_s, iteration::DOUBLE) AS _x, value AS _y FROM query_table(logged)
    WHERE _x IS NOT NULL
),
_groups AS MATERIALIZED (SELECT _trial, _group FROM query_table(chosen)),
_ranges AS (
    SELECT _group, min(_first) AS _first, max(_last) AS _last, max(_count) AS _most_points,
        -- Bins that are narrower than the usual trial's steps would each hold other trials, and the mean would zigzag.
        -quantile_disc(-(_last - _first) / nullif(_count - 1, 0), 0.5) AS _usual_step
    FROM (
        SELECT _trial, min(_x) AS _first, max(_x) AS _last, count(*) AS _count FROM _placed GROUP BY _trial
    ) JOIN _groups USING (_trial)
    GROUP BY _group
),
_distinct AS (
    SELECT _group, count(DISTINCT _x) AS _xs
    FROM _placed JOIN (FROM _groups JOIN _ranges USING (_group) WHERE _most_points <= coalesce(points, most_points)) USING (_trial)
    GROUP BY _group
),
_bins AS (
    SELECT _trial, _first, _last - _first AS _span,
        -- Each x is a bin of its own if there are few, and the trials log at the same ones.
        _span = 0 OR _xs <= coalesce(points, most_points) AND (points IS NOT NULL OR _xs <= _most_points) AS _is_exact,
        coalesce(points, least(most_points, greatest(1, floor(_span / nullif(_usual_step, 0))))) AS _count
    FROM _ranges LEFT JOIN _distinct USING (_group) JOIN _groups USING (_group)
),
_of_trials AS MATERIALIZED (
    SELECT _trial, if(_is_exact, _x, least(floor((_x - _first) * _count / _span), _count - 1)) AS _bin,
        min(_x) AS _x, favg(_y) AS _y, count(*) - count(if(isfinite(_y), 1, NULL)) AS _unsound,
        min(iteration) AS _first_iteration, max(iteration) AS _last_iteration,
        min(_finite) AS _least, arg_min(_x, _finite) AS _least_at, max(_finite) AS _most, arg_max(_x, _finite) AS _most_at
    FROM (SELECT *, if(isfinite(_y), _y, NULL) AS _finite FROM _placed) JOIN _bins USING (_trial)
    GROUP BY _trial, _bin
),
_spans AS MATERIALIZED (
    SELECT _group, _trial, min(_bin) AS _first_bin, max(_bin) AS _last_bin
    FROM _of_trials JOIN _groups USING (_trial)
    GROUP BY ALL
),
_used_bins AS (
    SELECT _group, _bin, count(_y) > 0 AS _has_value FROM _of_trials JOIN _groups USING (_trial) GROUP BY _group, _bin
),
-- A trial without a value in a bin that others have gets the straight line between its own neighbours. Otherwise the
-- trials would take turns in the mean.
_filled AS (
    SELECT _group, _bin, _x, _unsound, _first_iteration, _last_iteration, _least, _least_at, _most, _most_at,
        last_value(if(_y IS NULL, NULL, {'bin': _bin, 'y': _y}) IGNORE NULLS) OVER _so_far AS _before,
        last_value(if(_y IS NULL, NULL, {'bin': _bin, 'y': _y}) IGNORE NULLS) OVER _from_the_end AS _after,
        _y AS _own, _has_value
    FROM _spans JOIN _used_bins USING (_group) LEFT JOIN _of_trials USING (_trial, _bin)
    WHERE _bin BETWEEN _first_bin AND _last_bin
    WINDOW _so_far AS (PARTITION BY _trial ORDER BY _bin ROWS UNBOUNDED PRECEDING),
        _from_the_end AS (PARTITION BY _trial ORDER BY _bin DESC ROWS UNBOUNDED PRECEDING)
),
_points AS (
    SELECT _group, _bin, min(_x) AS _x, list_sort(list(_y) FILTER (_y IS NOT NULL)) AS _ys, count(_y) AS _trials,
        _mean_of(_ys) AS _mean, sum(_unsound)::BIGINT AS _unsound,
        {
            'first': min(_first_iteration), 'last': max(_last_iteration),
            'least': favg(coalesce(_least, _y)), 'least_at': min((_least, _least_at))[2],
            'most': favg(coalesce(_most, _y)), 'most_at': -min((-_most, -_most_at))[2]
        } AS _bin_holds
    FROM (
        SELECT *, CASE
            WHEN _own IS NOT NULL OR NOT _has_value THEN _own
            ELSE _before.y + (_after.y - _before.y) * (_bin - _before.bin) / (_after.bin - _before.bin)
        END AS _y
        FROM _filled
    )
    GROUP BY _group, _bin
),
_shared AS (
    SELECT _group, max(_first_bin) AS _from, min(_last_bin) AS _to,
        arg_min(_trial, (-_first_bin, _trial)) AS _last_to_begin, arg_min(_trial, (_last_bin, _trial)) AS _first_to_end
    FROM _spans
    GROUP BY _group
),
_report AS (
    SELECT COLUMNS(_keys("by")), _x, _mean, _margin_of(_ys, _mean) AS _margin, _trials, _unsound, _bin_holds,
        CASE WHEN _bin > _to THEN _first_to_end WHEN _bin < _from THEN _last_to_begin END AS _absent,
        _from > _to OR _absent IS NULL AS _is_kept
    FROM _points JOIN _shared USING (_group) JOIN (SELECT DISTINCT COLUMNS(_keys("by")), _group FROM query_table(chosen)) USING (_group)
),
_on_both_axes AS (
    SELECT COLUMNS(_keys("by")), _x::BIGINT AS iteration, _x AS wall_s, _mean AS mean, _mean - _margin AS ci_low,
        _mean + _margin AS ci_high, _trials AS trials, _unsound AS non_finite, _absent, _is_kept, _bin_holds
    FROM _report
)
SELECT COLUMNS(lambda name: name NOT IN ('_all', if(along = 'time', 'iteration', 'wall_s'))) FROM _on_both_axes;

CREATE OR REPLACE TEMP MACRO _curve("by", points, along, chosen, logged) AS TABLE
SELECT * EXCLUDE (_bin_holds) FROM _curve_points("by", points, 100, along, chosen, logged)
ORDER BY ALL;

CREATE OR REPLACE TEMP MACRO curve(
    metric := 'reward', "by" := [], points := NULL, along := 'iteration', tbl := 'trials', partial := false
) AS TABLE
WITH _chosen AS MATERIALIZED (FROM _numbered_trials("by", tbl)),
_chosen_values AS (FROM _values_of(metric, '_chosen'))
SELECT * EXCLUDE (_absent, _is_kept) FROM _curve("by", points, along, '_chosen', '_chosen_values')
WHERE _is_kept OR partial
ORDER BY ALL;

COMMENT ON MACRO TABLE curve IS 'A signal, logged name or part of the reward along iterations, per group of the columns in by: iteration (the first in the bin), mean, ci_low and ci_high (95%, over trials; NULL for one), trials, and non_finite, which counts the values that are NaN, infinite or NULL. Values are averaged within each trial and bin, then across trials. A trial without a value in a bin is interpolated between its own neighbours. A curve covers only the bins that all its trials span, unless partial is true or there is no such bin. A group has at most `points` bins of equal width, by default up to 100. With along := ''time'', wall_s takes the place of iteration. tbl names a view or CTE of trials, such as settings.';

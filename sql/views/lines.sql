-- needs: _curve_points

-- With fewer digits, to keep a page small. JSON has no NaN.
CREATE OR REPLACE TEMP MACRO _plotted(number) AS if(isfinite(number), printf('%.7g', number)::DOUBLE, NULL);

-- The points of the lines that a page draws. Each line is a group of `chosen`, and `logged` has each value's place on
-- its line's axis in elapsed_s. The raw line goes through the least and the greatest of each point, so it keeps spikes.
CREATE OR REPLACE TEMP MACRO _lines(most_points, chosen, logged) AS TABLE
SELECT _number, round(wall_s, 3) AS x, _plotted(mean) AS y, _plotted(ci_low) AS low, _plotted(ci_high) AS high,
    _bin_holds.first AS "first", _bin_holds.last AS "last", trials, non_finite > 0 AS is_unsound,
    _absent IS NULL AS is_complete,
    round(_bin_holds.least_at, 3) AS least_at, _plotted(_bin_holds.least) AS least,
    round(_bin_holds.most_at, 3) AS most_at, _plotted(_bin_holds.most) AS most
FROM _curve_points(['_number'], NULL, most_points, 'time', chosen, logged)
ORDER BY _number, wall_s;

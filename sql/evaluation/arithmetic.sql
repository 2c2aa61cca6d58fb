-- Sums whose last digit does not depend on the order of rows, and so not on the number of threads.

-- x rounded to a whole number, and to a multiple of 2^-26, by adding and subtracting 1.5 * 2^52 or 1.5 * 2^26.
CREATE OR REPLACE TEMP MACRO _whole(x) AS (x + 6755399441055744e0) - 6755399441055744e0;
CREATE OR REPLACE TEMP MACRO _coarse(x) AS (x + 100663296e0) - 100663296e0;

-- Values on a coarse grid add up exactly, and what the grids leave over is too small for its rounding to show.
-- So x is added in three parts: its whole number, its fraction on the grid, and the rest. Each x counts n times.
CREATE OR REPLACE TEMP MACRO _sum(x, n := 1) AS
    fsum(_whole(x) * n) + (sum(_coarse(x - _whole(x)) * n) + fsum(((x - _whole(x)) - _coarse(x - _whole(x))) * n));

-- The population standard deviation of the n values in a list. Each deviation is multiplied by zoom, squared and
-- rounded, so that the sum is one of integers.
CREATE OR REPLACE TEMP MACRO _std(xs, n, mean, zoom) AS
    sqrt(list_aggregate([((x - mean) * zoom * ((x - mean) * zoom))::BIGINT FOR x IN xs], 'sum') / n) / zoom;

-- The power of two that brings a range to at most 2^30.
CREATE OR REPLACE TEMP MACRO _zoom(range) AS pow(2, 30 - least(1023, ceil(log2(greatest(range, 1e-290)))));

-- The value that Student's t exceeds with a chance of 2.5%: from a table, and past it from the first terms of its
-- series in 1 / freedom, which are right to seven decimals there. A test holds both to statistics/distributions.py.
CREATE OR REPLACE TEMP MACRO _t_95(freedom) AS CASE
    WHEN freedom > 30 THEN 1.9599639845 + 2.3722712303 / freedom + 2.8224986157 / pow(freedom, 2)
        + 2.5558496795 / pow(freedom, 3) + 1.5895340534 / pow(freedom, 4)
    WHEN freedom > 0 THEN ([
        12.7062047362, 4.3026527297, 3.1824463053, 2.7764451052, 2.5705818356, 2.4469118511, 2.3646242516,
        2.3060041352, 2.2621571628, 2.2281388520, 2.2009851601, 2.1788128297, 2.1603686565, 2.1447866879,
        2.1314495456, 2.1199052992, 2.1098155778, 2.1009220402, 2.0930240544, 2.0859634473, 2.0796138447,
        2.0738730679, 2.0686576104, 2.0638985616, 2.0595385528, 2.0555294386, 2.0518305165, 2.0484071418,
        2.0452296421, 2.0422724563
    ]::DOUBLE[])[freedom]
END;

-- The mean of a sorted list, whose last digit then does not depend on the order of rows. Equal values give themselves.
CREATE OR REPLACE TEMP MACRO _mean_of(xs) AS if(xs[1] = xs[-1], xs[1], list_avg(xs));

-- Half the width of the 95% interval of that mean. NULL for fewer than two values.
CREATE OR REPLACE TEMP MACRO _margin_of(xs, mean) AS
    _t_95(len(xs) - 1) * sqrt(list_sum([(x - mean) * (x - mean) FOR x IN xs]) / (len(xs) - 1) / len(xs));

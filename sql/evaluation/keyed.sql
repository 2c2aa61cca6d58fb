-- The rows of a table with one more column, _all, so that `COLUMNS(_keys(by))` is never empty. With no keys there is
-- also one row of NULLs, so that even an empty table has its one group. Count a column, not *.
CREATE OR REPLACE TEMP MACRO _keyed(tbl, "by") AS TABLE
SELECT true AS _all, * FROM query_table(tbl)
UNION ALL BY NAME
SELECT true AS _all WHERE len("by") = 0;

CREATE OR REPLACE TEMP MACRO _keys("by") AS ['_all'] || "by";

-- To tell whether texts differ, bit_and and bit_or of their hashes are several times faster than min and max.
CREATE OR REPLACE TEMP MACRO _hashed(text) AS CASE WHEN text IS NOT NULL THEN hash(text) END;

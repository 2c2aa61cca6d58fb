-- The rows of tbl. The empty row only adds the column `trial` to a table that lacks it.
CREATE OR REPLACE TEMP MACRO _with_trial(tbl) AS TABLE
FROM query_table(tbl) UNION ALL BY NAME SELECT NULL::VARCHAR AS trial WHERE false;

-- needs: _stored _runs

-- A store of format 1 has only the messages. Of those, it knows whether their source lost rows.
CREATE OR REPLACE TEMP VIEW _source_notices AS
SELECT run, source, source_id, notice_codes IS NULL AS is_of_format_1,
    coalesce(notice_codes[position], if(is_partial, 'rows-left-out', 'unclassified')) AS code,
    coalesce(notice_severities[position], if(is_partial, 'warning', 'info')) AS severity,
    warnings[position] AS message,
    coalesce(tables, if(episodes > 0, ['episodes', 'steps', 'texts'], ['spans', 'trainer_metrics'])) AS tables
FROM (SELECT *, generate_subscripts(warnings, 1) AS position FROM _stored('sources'));

CREATE OR REPLACE TEMP VIEW notices AS
SELECT run, code, severity, message, list(source ORDER BY source_id) AS sources
FROM _source_notices
GROUP BY ALL
UNION ALL
SELECT run, notice.code, notice.severity, notice.message, notice.sources
FROM (SELECT run, unnest(_runs.notices) AS notice FROM _runs)
ORDER BY ALL;

COMMENT ON VIEW notices IS 'One row per thing that ingest noticed about a run. Queries repeat the warnings and errors that affect them.';
COMMENT ON COLUMN notices.run IS 'The run.';
COMMENT ON COLUMN notices.code IS 'What kind of thing it is, such as torn-line. Codes stay the same from release to release.';
COMMENT ON COLUMN notices.severity IS 'info if the figures are right, warning if they may be off, error if a source could not be read.';
COMMENT ON COLUMN notices.message IS 'What happened, and what to do about it. Its wording may change.';
COMMENT ON COLUMN notices.sources IS 'The sources that it is about. Empty if it is about the run as a whole.';

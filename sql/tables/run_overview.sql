-- needs: runs sources

CREATE OR REPLACE TEMP VIEW run_overview AS
SELECT
    run, count(*) AS sources, sum(episodes)::BIGINT AS episodes, sum(rows)::BIGINT AS rows,
    string_agg(DISTINCT reader, ', ' ORDER BY reader) AS readers, sum(len(warnings))::BIGINT AS warnings,
    framework, algorithm, backend, config_basis, options
FROM runs JOIN sources USING (run)
GROUP BY ALL
ORDER BY run;

COMMENT ON VIEW run_overview IS 'One row per run, with the totals of its sources. It is what `rollscope runs` prints.';
COMMENT ON COLUMN run_overview.run IS 'The run.';
COMMENT ON COLUMN run_overview.sources IS 'How many sources it has.';
COMMENT ON COLUMN run_overview.episodes IS 'Their episodes.';
COMMENT ON COLUMN run_overview.rows IS 'Their rows, as in sources.';
COMMENT ON COLUMN run_overview.readers IS 'The readers that read them.';
COMMENT ON COLUMN run_overview.warnings IS 'How many warnings they have.';
COMMENT ON COLUMN run_overview.framework IS 'As in runs.';
COMMENT ON COLUMN run_overview.algorithm IS 'As in runs.';
COMMENT ON COLUMN run_overview.backend IS 'As in runs.';
COMMENT ON COLUMN run_overview.config_basis IS 'As in runs.';
COMMENT ON COLUMN run_overview.options IS 'As in runs.';

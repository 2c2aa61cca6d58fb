-- needs: _runs

CREATE OR REPLACE TEMP VIEW runs AS
SELECT run, framework, algorithm, backend, config_basis,
    CASE len(given)
        WHEN 0 THEN NULL
        WHEN 1 THEN given[1].flags
        ELSE array_to_string([each.path || ': ' || each.flags FOR each IN given], '; ')
    END AS options
FROM (SELECT *, [each FOR each IN _runs.options IF each.flags != ''] AS given FROM _runs);

COMMENT ON VIEW runs IS 'One row per run.';
COMMENT ON COLUMN runs.run IS 'The name of the run.';
COMMENT ON COLUMN runs.framework IS 'The framework of its MSTX config. NULL if none was named and no task name matched.';
COMMENT ON COLUMN runs.algorithm IS 'The algorithm of its MSTX config. NULL when framework is.';
COMMENT ON COLUMN runs.backend IS 'Megatron, fsdp or unknown.';
COMMENT ON COLUMN runs.config_basis IS 'How the config was chosen.';
COMMENT ON COLUMN runs.options IS 'The reading options that it remembers, each after its PATH if there are several. NULL if it has none.';

-- needs: _runs

CREATE OR REPLACE TEMP VIEW runs AS
SELECT run, framework, algorithm, backend, config_basis FROM _runs;

COMMENT ON VIEW runs IS 'One row per run.';
COMMENT ON COLUMN runs.run IS 'The name of the run.';
COMMENT ON COLUMN runs.framework IS 'The framework of its MSTX config. NULL if none was named and no task name matched.';
COMMENT ON COLUMN runs.algorithm IS 'The algorithm of its MSTX config. NULL when framework is.';
COMMENT ON COLUMN runs.backend IS 'Megatron, fsdp or unknown.';
COMMENT ON COLUMN runs.config_basis IS 'How the config was chosen.';

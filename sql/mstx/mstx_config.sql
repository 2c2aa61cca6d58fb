CREATE OR REPLACE TEMP TABLE _config AS
WITH configs AS (
    SELECT unnest(from_json(getvariable('_manifest') -> 'configs', '[{
        "framework": "VARCHAR", "algorithm": "VARCHAR",
        "tasks": [{
            "roleName": "VARCHAR", "taskName": "VARCHAR", "aliases": ["VARCHAR"], "folders": ["VARCHAR"],
            "microBatches": [{"name": "VARCHAR", "type": "VARCHAR"}]
        }]
    }]'), max_depth := 2)
),
tasks AS (
    SELECT framework, algorithm, unnest(tasks) AS task, unnest(range(len(tasks))) AS task_position,
        unnest([NOT list_contains([later.taskName FOR later IN tasks[i + 1:]], t.taskName) FOR t, i IN tasks])
            AS is_last
    FROM configs
),
entries AS (
    SELECT *, task.microBatches AS entries, unnest(range(greatest(1, len(task.microBatches)))) AS micro_batch_position
    FROM tasks
)
SELECT
    framework, algorithm, task.roleName AS role, task.taskName AS task,
    entries[micro_batch_position + 1].name AS micro_batch,
    entries[micro_batch_position + 1].type AS micro_batch_type,
    coalesce(task.aliases, []) || coalesce(task.folders, []) AS aliases,
    task_position, micro_batch_position,
    is_last AND NOT coalesce(list_contains([e.name FOR e IN entries[micro_batch_position + 2:]], micro_batch), false)
        AS active
FROM entries;

CREATE OR REPLACE TEMP VIEW mstx_config AS FROM _config;

COMMENT ON VIEW mstx_config IS 'One row per configured micro-batch, or per task that has none. Join on active rows only.';
COMMENT ON COLUMN mstx_config.framework IS 'The framework of the config.';
COMMENT ON COLUMN mstx_config.algorithm IS 'The algorithm of the config.';
COMMENT ON COLUMN mstx_config.role IS 'The role that performs the task.';
COMMENT ON COLUMN mstx_config.task IS 'The name of the task.';
COMMENT ON COLUMN mstx_config.micro_batch IS 'The name of the micro-batch range. NULL for a task with none.';
COMMENT ON COLUMN mstx_config.micro_batch_type IS 'FP (forward) or BP (backward). NULL for a task with none.';
COMMENT ON COLUMN mstx_config.aliases IS 'Other names and folder names that stand for the task.';
COMMENT ON COLUMN mstx_config.task_position IS 'The place of the task in its config, from 0.';
COMMENT ON COLUMN mstx_config.micro_batch_position IS 'The place of the micro-batch in its task, from 0.';
COMMENT ON COLUMN mstx_config.active IS 'False where a later task or micro-batch of the same name takes its place.';

-- needs: _runs _config

-- The sides of the MSTX join. Each has one row per key, so a LEFT JOIN on it cannot multiply or lose a row.

CREATE OR REPLACE TEMP MACRO _run_lookup() AS TABLE
SELECT run, any_value(framework) AS framework, any_value(algorithm) AS algorithm, any_value(backend) AS backend
FROM _runs
GROUP BY run;

-- Every name in a run's data that its config knows, aliases included. The commit worked them out.
CREATE OR REPLACE TEMP TABLE _run_tasks AS
SELECT run, framework, algorithm, unnest(tasks, max_depth := 2) FROM _runs;

CREATE OR REPLACE TEMP MACRO _task_lookup() AS TABLE
SELECT run, name, any_value(role) AS role, any_value(task) AS task
FROM _run_tasks
GROUP BY run, name;

CREATE OR REPLACE TEMP TABLE _run_micro_batches AS
SELECT run, name, micro_batch, micro_batch_type
FROM _run_tasks JOIN _config USING (framework, algorithm, task)
WHERE active AND micro_batch IS NOT NULL;

CREATE OR REPLACE TEMP MACRO _micro_batch_lookup() AS TABLE
SELECT run, name, micro_batch, any_value(micro_batch_type) AS micro_batch_type
FROM _run_micro_batches
GROUP BY run, name, micro_batch;

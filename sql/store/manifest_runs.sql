CREATE OR REPLACE TEMP TABLE _runs AS
SELECT unnest(from_json(getvariable('_manifest') -> 'runs', '[{
    "run": "VARCHAR", "framework": "VARCHAR", "algorithm": "VARCHAR", "backend": "VARCHAR", "config_basis": "VARCHAR",
    "tasks": [{"name": "VARCHAR", "role": "VARCHAR", "task": "VARCHAR"}]
}]'), max_depth := 2);

CREATE OR REPLACE TEMP TABLE _runs AS
SELECT unnest(from_json(getvariable('_manifest') -> 'runs', '[{
    "run": "VARCHAR", "framework": "VARCHAR", "algorithm": "VARCHAR", "backend": "VARCHAR", "config_basis": "VARCHAR",
    "profiled_iterations": ["BIGINT"], "tasks": [{"name": "VARCHAR", "role": "VARCHAR", "task": "VARCHAR"}],
    "options": [{"path": "VARCHAR", "flags": "VARCHAR"}],
    "notices": [{"code": "VARCHAR", "severity": "VARCHAR", "message": "VARCHAR", "sources": ["VARCHAR"]}]
}]'), max_depth := 2);

-- Reads one of the manifest's tables. The variables _root and _manifest are set by whoever opens the store.

SET autoinstall_known_extensions = false;

-- Escaped, because DuckDB takes every path for a glob: `st[1]/a.parquet` would read `st1/a.parquet`.
SET VARIABLE _folder = regexp_replace(getvariable('_root'), '([\[*?])', '[\1]', 'g') || '/';

SET VARIABLE _tables = (
    WITH manifest AS (
        SELECT from_json(getvariable('_manifest'), '{
            "columns": [{"table": "VARCHAR", "name": "VARCHAR", "type": "VARCHAR"}],
            "files": [{"table": "VARCHAR", "path": "VARCHAR"}]
        }') AS m
    )
    SELECT map_from_entries([
        (name, {
            'files': [
                getvariable('_folder') || path
                FOR path IN coalesce(nullif([f.path FOR f IN m.files IF f."table" = name], []), ['empty.parquet'])
            ],
            'columns': map_from_entries([
                (c.name, {'name': c.name, 'type': c.type, 'default_value': NULL::VARCHAR})
                FOR c IN m.columns IF c."table" = name
            ])
        })
        FOR name IN list_distinct([c."table" FOR c IN m.columns])
    ])
    FROM manifest
);

-- Without hive_partitioning = false, a store under `run=7/` would have that run. Without can_have_nan, filters
-- trust statistics that leave NaN out.
CREATE OR REPLACE TEMP MACRO _stored(name) AS TABLE
FROM read_parquet(
    getvariable('_tables')[name].files,
    schema = getvariable('_tables')[name].columns, hive_partitioning = false, can_have_nan = true
);

-- A script cannot ask where it is. The store is the current folder or $ROLLSCOPE_STORE, whichever has this store's id.
SET VARIABLE _found = (
    SELECT arg_min({'root': parse_dirpath(filename), 'manifest': content}, filename <> './manifest.json')
    FROM read_text([
        './manifest.json',
        regexp_replace(coalesce(nullif(getenv('ROLLSCOPE_STORE'), ''), '.'), '([\[*?])', '[\1]', 'g')
            || '/manifest.json'
    ])
    WHERE contains(content, getvariable('_store_id'))
);
SET VARIABLE _manifest = CASE
    WHEN getvariable('_found') IS NULL
        THEN error('Start duckdb in the folder of this open.sql, or set ROLLSCOPE_STORE to that folder.')
    ELSE getvariable('_found').manifest
END;
SET VARIABLE _root = getvariable('_found').root;

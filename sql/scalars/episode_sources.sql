-- needs: _stored _trial_of

-- Whether a source's episodes follow the course of training: an exploration rate or a loss changes along them, or the
-- file's name says so. The order of a dataset or an evaluation means nothing, so a curve along it would mislead.
CREATE OR REPLACE TEMP TABLE _episode_sources AS
WITH marked AS (
    -- `_no_loss` is added so that the pattern fits a column in any store.
    SELECT episode_id // 1000000000 AS source_id,
        coalesce(*COLUMNS('(?i)^(eps|epsilon|exploration[ _]?rate|(.*[ _])?loss)$')) AS mark
    FROM (SELECT episode_id, COLUMNS(* EXCLUDE (episode_id))::VARCHAR, NULL::VARCHAR AS _no_loss FROM _stored('episodes'))
),
changing AS (SELECT source_id FROM marked WHERE mark IS NOT NULL GROUP BY source_id HAVING min(mark) <> max(mark))
SELECT source_id, trial, source_id IN (FROM changing) OR regexp_matches(
    source, '(?i)(train(ing)?[_ -]?(log|history|metrics|stats|progress|rewards)|learning[_ -]?curve)[^/]*$'
) AS is_of_training
FROM _trial_of;

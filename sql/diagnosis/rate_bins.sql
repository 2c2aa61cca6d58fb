-- needs: is_validation

-- How often something happens along training, in at most `bins` stretches of iterations for each trial and subject.
-- `tbl` has _trial, subject, split, iteration, group_id, episode_id, and that episode's events and chances for one.
-- Validation counts only for a trial that has nothing else. Episodes without an iteration count only if none has one.
CREATE OR REPLACE TEMP MACRO _rate_bins(tbl, bins) AS TABLE
WITH _counted AS MATERIALIZED (FROM query_table(tbl) WHERE chances > 0),
_best AS (SELECT _trial, min((is_validation(split), iteration IS NULL)) AS _kind FROM _counted GROUP BY _trial),
_groups AS MATERIALIZED (
    SELECT _trial, subject, iteration, _kind[1] AS is_validation, sum(events) AS _events, sum(chances) AS _chances,
        max(episode_id) FILTER (events > 0) AS _example
    FROM _counted JOIN _best USING (_trial)
    WHERE (is_validation(split), iteration IS NULL) = _kind
    GROUP BY _trial, subject, iteration, _kind, coalesce(group_id, episode_id::VARCHAR)
),
_subjects AS (
    SELECT _trial, subject, sum(_events) / sum(_chances) AS _rate, min(iteration) AS _start,
        if(count(DISTINCT iteration) <= bins, 1, (max(iteration)::DOUBLE - min(iteration) + 1) / bins) AS _width
    FROM _groups
    GROUP BY ALL
),
_bins AS (
    SELECT _trial, subject, is_validation, min(iteration) AS _first, max(iteration) AS _last,
        sum(_events)::BIGINT AS _bin_events, sum(_chances)::BIGINT AS _bin_chances,
        count(_example) AS _hit, max(_example) AS _bin_example,
        fsum((_events - _rate * _chances) ** 2) AS _squares
    FROM _groups JOIN _subjects USING (_trial, subject)
    GROUP BY _trial, subject, is_validation, floor((iteration::DOUBLE - _start) / _width)
)
SELECT _trial, subject, is_validation, list(_first ORDER BY _first) AS iterations, max(_last) AS last_iteration,
    list(_bin_events ORDER BY _first) AS events, list(_bin_chances ORDER BY _first) AS chances,
    list(_hit ORDER BY _first) AS groups_hit, list(_bin_example ORDER BY _first) AS examples,
    fsum(_squares ORDER BY _first) AS group_squares
FROM _bins
GROUP BY _trial, subject, is_validation
ORDER BY _trial, subject;

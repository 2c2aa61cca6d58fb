-- needs: _examined trainer_metrics _signal_choices _task_lookup

-- The logged timers of the parts of a step, for a list of examined trials, in at most `bins` stretches each. They are
-- those that the run's config knows, and those of TRL's profiler, Tinker and NeMo RL. `task` is '' without a config.
CREATE OR REPLACE TEMP MACRO _timer_bins(numbers, bins) AS TABLE
WITH _timers AS MATERIALIZED (
    SELECT run, trial, _trial, name, coalesce(task, '') AS task
    FROM _trial_names JOIN _examined USING (run, trial) LEFT JOIN _task_lookup() USING (run, name)
    ANTI JOIN (FROM _signal_choices WHERE signal = 'step_s') USING (run, trial, name)
    WHERE list_contains(numbers, _trial)
        AND regexp_matches(name, '^(timing_s|timing|time)/|profiling/Time taken')
        AND NOT regexp_matches(name, 'agent_loop/|non_overlap_|/(min|max|mean|step|all|total)$|per_sec')
        AND NOT regexp_matches(name, '^time/(fps|iterations|episodes|time_elapsed|total.timesteps)$')
),
_values AS MATERIALIZED (
    SELECT _trial, name, task, iteration, value FROM trainer_metrics JOIN _timers USING (run, trial, name)
    WHERE isfinite(value) AND value >= 0
),
_spans AS (
    SELECT _trial, min(iteration) AS _start, max(iteration)::DOUBLE - min(iteration) + 1 AS _span
    FROM _values GROUP BY _trial
)
SELECT _trial, name, task, min(iteration) AS iteration, median(value) AS seconds, count(*) AS points
FROM _values JOIN _spans USING (_trial)
GROUP BY _trial, name, task, floor((_values.iteration::DOUBLE - _start) * bins / _span);

-- needs: _stored _trial_of _signal_choices trainer_metrics is_validation _sum _placed_episodes _episode_sources

-- What episodes say of each iteration, for the signals that their trial did not log.
-- In a table of training that has no iterations, an episode's number is its iteration.
CREATE OR REPLACE TEMP VIEW _episode_signals AS
WITH placed AS NOT MATERIALIZED (
    FROM (
        SELECT e.run, t.trial, e.split, e.env, e.policy, e.seed, e.group_id, e.total_reward, e.length, e.truncated,
            is_validation(e.split) AS is_held_out,
            coalesce(e.iteration, if(t.is_of_training AND NOT is_held_out, try_cast(e.episode_key AS BIGINT), NULL))
                AS iteration
        FROM _placed_episodes() AS e JOIN _episode_sources AS t ON t.source_id = e.episode_id // 1000000000
    )
    WHERE iteration IS NOT NULL AND trial IS NOT NULL
),
means AS (
    SELECT run, trial, iteration, if(is_held_out, 'validation_reward', 'reward') AS signal,
        _sum(total_reward) / count(total_reward) AS value
    FROM placed GROUP BY ALL
    UNION ALL
    SELECT run, trial, iteration, 'length', avg(length) FROM placed WHERE NOT is_held_out GROUP BY ALL
    UNION ALL
    SELECT run, trial, iteration, 'truncated_share', avg(truncated::INTEGER) FROM placed WHERE NOT is_held_out
    GROUP BY ALL
    UNION ALL
    -- As `groups` counts it, with its default tolerance. A test holds the two equal.
    SELECT run, trial, iteration, 'zero_advantage_share', avg(is_zero::INTEGER)
    FROM (
        SELECT run, trial, iteration,
            count(*) = count(*) FILTER (isfinite(total_reward)) AND max(total_reward) - min(total_reward) <= 1e-6
                AS is_zero
        FROM placed WHERE group_id IS NOT NULL AND NOT is_held_out
        GROUP BY run, trial, iteration, split, env, policy, seed, group_id
        HAVING count(*) > 1
    )
    GROUP BY ALL
)
FROM means ANTI JOIN _signal_choices USING (run, trial, signal) WHERE value IS NOT NULL;

CREATE OR REPLACE TEMP VIEW signals AS
SELECT run, trial, iteration, signal, shift + sign * value AS value, name, elapsed_s
FROM trainer_metrics JOIN _signal_choices USING (run, trial, name)
UNION ALL
SELECT run, trial, iteration, signal, value, NULL, NULL FROM _episode_signals;

COMMENT ON VIEW signals IS 'One row per logged value that has a common meaning, under one name for all trainers. Of each trial one logged name counts, by signal_names or else by its words. Where it logged none, its episodes supply reward, validation_reward, length, truncated_share and zero_advantage_share, as a mean for each iteration.';
COMMENT ON COLUMN signals.run IS 'The run.';
COMMENT ON COLUMN signals.trial IS 'The trial.';
COMMENT ON COLUMN signals.iteration IS 'As in trainer_metrics.';
COMMENT ON COLUMN signals.signal IS 'Such as reward, entropy or kl.';
COMMENT ON COLUMN signals.value IS 'The value, with its sign mended. It can be NaN. NULL if the log has no number.';
COMMENT ON COLUMN signals.name IS 'The name as logged. NULL if episodes supplied the value.';
COMMENT ON COLUMN signals.elapsed_s IS 'As in trainer_metrics. NULL if episodes supplied the value.';

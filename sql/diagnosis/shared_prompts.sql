-- needs: _text_digests _trial_of is_validation episodes

-- One row for each prompt of a trial, with its use in training and in validation.
CREATE OR REPLACE TEMP MACRO _prompt_uses(tbl) AS TABLE
WITH _rollouts AS (
    SELECT s.run, s.trial, episode_id, e.iteration, e.group_id, e.prompt_id, _truth,
        if(isfinite(e.total_reward), e.total_reward, NULL) AS _reward, is_validation(e.split) AS _is_held_out,
        -- Attachments are not stored, but prompt_id tells one question about two pictures apart.
        hash(_prompt, if(_has_attachment, e.prompt_id, NULL)) AS _task, _has_attachment
    FROM _text_digests()
    JOIN query_table(tbl) AS e USING (episode_id)
    JOIN _trial_of AS s ON s.source_id = episode_id // 1000000000
    -- Rollouts with neither may be another evaluation.
    WHERE e.split IS NOT NULL OR e.iteration IS NOT NULL
),
_prompts AS (
    SELECT run, trial, _task,
        count(*) FILTER (NOT _is_held_out) AS training_responses,
        min(iteration) FILTER (NOT _is_held_out) AS first_trained,
        min(episode_id) FILTER (NOT _is_held_out) AS training_episode_id,
        count(*) FILTER (_is_held_out) AS validation_responses,
        favg(_reward) FILTER (_is_held_out) AS validation_reward,
        min(episode_id) FILTER (_is_held_out) AS validation_episode_id,
        coalesce(min(_truth) <> max(_truth), false) AS _has_several_truths
    FROM _rollouts
    GROUP BY run, trial, _task
),
_visits AS (
    SELECT run, trial, _task, count(DISTINCT (iteration, group_id)) / count(DISTINCT [iteration]) AS _groups_at_once
    FROM _rollouts SEMI JOIN (FROM _prompts WHERE validation_responses > 0) USING (_task)
    WHERE NOT _is_held_out
    GROUP BY ALL
)
-- A frame is the same words around different tasks, such as "You are in a maze" or "What does the picture show?".
SELECT p.*,
    _has_several_truths OR coalesce(_groups_at_once >= 3, false)
        OR 2 * training_responses > sum(training_responses) OVER (PARTITION BY p.run, p.trial) AS _is_frame
FROM _prompts AS p
LEFT JOIN _visits AS v ON v.run = p.run AND v.trial IS NOT DISTINCT FROM p.trial AND v._task = p._task;

CREATE OR REPLACE TEMP MACRO shared_prompts(tbl := 'episodes') AS TABLE
WITH _shared AS MATERIALIZED (
    FROM _prompt_uses(tbl) WHERE training_responses > 0 AND validation_responses > 0 AND NOT _is_frame
)
SELECT s.* EXCLUDE (_task, _has_several_truths, _is_frame), t.prompt
FROM _stored('texts') AS t JOIN _shared AS s ON s.validation_episode_id = t.episode_id
ORDER BY run, trial, first_trained, training_episode_id;

COMMENT ON MACRO TABLE shared_prompts IS 'One row per prompt that a trial both trained and validated on: run, trial, training_responses, first_trained (an iteration), training_episode_id, validation_responses, their mean validation_reward, validation_episode_id and prompt. The whole prompt must be the same. Left out are those that do not name a task: empty ones, system messages alone, and a text that has several ground truths, heads three or more groups an iteration, or makes up most of the training.';

-- needs: _stored readable _group_keys _trial_of is_validation

-- All that the policy wrote in each rollout: its reasoning, its messages and its calls, with a control character
-- between them. A rollout whose response was not kept has no row.
CREATE OR REPLACE TEMP MACRO _own_text() AS TABLE
WITH _marked AS NOT MATERIALIZED (
    SELECT *, [is_generated AND place > coalesce(prompt_length, 0) FOR is_generated, place IN are_generated] AS _is_own
    FROM _stored('texts')
    WHERE if(roles IS NULL, response IS NOT NULL, len(roles) > 0)
)
SELECT episode_id,
    CASE
        WHEN roles IS NULL THEN readable(response)
        ELSE coalesce(array_to_string([
            readable(passage)
            FOR passage IN list_concat(
                [each FOR each, place IN reasonings IF _is_own[place]],
                [each FOR each, place IN contents IF _is_own[place]],
                [each FOR each, place IN tools IF _is_own[call_positions[place] + 1]],
                [each FOR each, place IN arguments IF _is_own[call_positions[place] + 1]]
            )
        ], chr(30)), '')
    END AS own_text
FROM _marked;

-- The episodes that have a row of texts, with their trial. Those of training stand for a trial that has any.
-- `_group` is the first episode of the group. Without a group_id, the responses to one prompt in an iteration are a
-- group, and any other episode is one of its own.
CREATE OR REPLACE TEMP MACRO _responses_of_trials(tbl) AS TABLE
WITH _with_text AS (
    SELECT episode_id, run, split, iteration, env, policy, seed, total_reward,
        coalesce(group_id, if(iteration IS NULL, NULL, _prompt_key::VARCHAR)) AS group_id
    FROM query_table(tbl)
    JOIN (SELECT episode_id, if(prompt IS NULL, NULL, hash(prompt)) AS _prompt_key FROM _stored('texts')) USING (episode_id)
),
_placed AS (
    SELECT e.*, t.trial, is_validation(split) AS is_held_out
    FROM _with_text AS e JOIN _trial_of AS t ON t.source_id = e.episode_id // 1000000000
    QUALIFY is_held_out = bool_and(is_held_out) OVER (PARTITION BY e.run, t.trial)
)
SELECT run, trial, is_held_out, policy, episode_id, iteration, total_reward,
    if(group_id IS NULL, episode_id, min(episode_id) OVER (PARTITION BY _key)) AS _group
FROM (SELECT *, hash(*COLUMNS(_group_keys()), trial) AS _key FROM _placed);

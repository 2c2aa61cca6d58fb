-- needs: _stored _chat_json _trial_number

-- The schemas of the tools that were on offer, where a row's other fields have them in OpenAI's form.
CREATE OR REPLACE TEMP MACRO _tool_schemas(extras) AS
    if(
        contains(extras, '"function"'),
        [
            schemas FOR schemas IN json_extract(extras, ['$.tools', '$.oai_tools', '$.info.oai_tools'])
            IF json_exists(schemas, '$[0].function.name')
        ][1],
        NULL
    );

-- Those stored rows of texts in `stored` that have messages, as `export --format chat` writes them. Every call and
-- answer has an id, since a reader would otherwise pair them by their order.
CREATE OR REPLACE TEMP MACRO _chat_messages(stored) AS TABLE
WITH _with_ids AS (
    SELECT * REPLACE (
        [coalesce(nullif(id, ''), 'call_' || episode_id || '_' || place) FOR id, place IN call_ids] AS call_ids
    )
    FROM query_table(stored)
)
SELECT episode_id, coalesce(prompt_length, 1) AS prompt_length, _tool_schemas(extras) AS tool_schemas,
    if(
        roles IS NULL,
        to_json([{'role': 'user', 'content': prompt}, {'role': 'assistant', 'content': response}])::VARCHAR,
        _chat_json(t, 0, stray_id := 'no_call')
    ) AS messages,
    -- Whether each call is well-formed and answered, and each answer has a call.
    roles IS NULL OR (
        list_count(problems) = 0 AND list_count(answer_positions) = len(tools)
        AND len(tools) = len([role FOR role IN roles IF role = 'tool'])
    ) AS _is_well_formed,
    roles IS NULL AND starts_with(prompt, '[{"') AND contains(prompt, '"role":') AS _looks_like_json
FROM _with_ids AS t
WHERE if(roles IS NULL, prompt IS NOT NULL OR response IS NOT NULL, len(roles) > 0);

-- What is said of each rollout of `tbl` beside its messages, under the keys that the reader of chat JSONL takes. A
-- group's id need only be unique within its run and trial, so with `qualified` those lead it.
CREATE OR REPLACE TEMP MACRO _chat_wrappers(tbl, qualified) AS TABLE
WITH _parts AS (
    SELECT episode_id, to_json(map(list(part ORDER BY part), list(value ORDER BY part))) AS _values,
        to_json(map(
            list(part ORDER BY part) FILTER (weight IS NOT NULL), list(weight ORDER BY part) FILTER (weight IS NOT NULL)
        )) AS _weights
    FROM _stored('reward_parts') SEMI JOIN query_table(tbl) USING (episode_id)
    GROUP BY episode_id
)
SELECT episode_id, e.total_reward,
    -- The version that stored messages only as JSON counted no turns.
    e.turns IS NULL OR e.tool_calls IS NULL AS _is_uncounted,
    json_merge_patch('{}', to_json({
        'reward_parts': p._values,
        'reward_weights': p._weights,
        'success': e.success,
        'group_id': if(qualified, concat_ws('/', e.run, _trial_number(episode_id)) || '/', '') || e.group_id,
        'prompt_id': e.prompt_id,
        'iteration': e.iteration,
        'split': e.split,
        'env': e.env,
        'policy': e.policy,
        'seed': e.seed,
        'completion_tokens': if(e.length_unit = 'tokens', e.length, NULL),
        'truncated': e.truncated,
        'stop_reason': e.stop_reason,
        'episode_id': episode_id
    })) AS _labels
FROM query_table(tbl) AS e LEFT JOIN _parts AS p USING (episode_id);

-- A line of the file for each rollout in that range. `tbl` has the rows of _chat_wrappers, and `stored` their texts.
CREATE OR REPLACE TEMP MACRO _chat_lines(first_id, last_id, tbl, stored) AS TABLE
SELECT
    '{"messages":' || messages || coalesce(',"tools":' || tool_schemas, '')
        || ',"prompt_message_count":' || prompt_length || ',"reward":' || coalesce(to_json(total_reward)::VARCHAR, 'null')
        || ',' || ltrim(_labels::VARCHAR, '{') || chr(10) AS line,
    _is_well_formed AS is_well_formed,
    coalesce(_looks_like_json AND _is_uncounted, false) AS is_stored_as_json
FROM _chat_messages(stored)
JOIN (FROM query_table(tbl) WHERE episode_id BETWEEN first_id AND last_id) USING (episode_id)
ORDER BY episode_id;

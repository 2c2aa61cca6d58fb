-- needs: _stored

-- The ground truth among a rollout's extras, under the names that trainers and harnesses give it. NULL if there is none.
CREATE OR REPLACE TEMP MACRO _ground_truth(extras) AS nullif(list_sort(list_distinct([
    truth FOR truth IN json_extract_string(extras, [
        'gts', 'gt', 'ground_truth', 'reward_model.ground_truth', 'answer', 'expected_answer', 'gold', 'gold_answer',
        'reference', 'reference_answer', 'solution', 'target', 'label', 'test_cases'
    ])
    IF truth NOT IN ('', '[]', '{}')
])), []);

-- Whether a prompt asks anything. An empty one does not, nor does one that has only system messages, whether those are
-- a list or plain text with the role's name above each.
CREATE OR REPLACE TEMP MACRO _has_task(prompt, prompt_length, roles, contents) AS
    CASE
        WHEN prompt IS NULL THEN false
        WHEN starts_with(prompt, '[') AND roles IS NOT NULL THEN len([
            role FOR role, place IN roles[:prompt_length]
            IF role NOT IN ('system', 'developer') AND regexp_matches(contents[place], '\S')
        ]) > 0
        WHEN regexp_matches(prompt, '^(<\|im_start\|>)?system\n') THEN
            regexp_matches(regexp_replace(prompt, '(<\|im_end\|>)?\s*(<\|im_start\|>)?assistant\s*$', ''), '[\n>]user\n\s*\S')
        ELSE regexp_matches(prompt, '\S')
    END;

-- Hashes in place of the texts of each rollout whose prompt asks something, so that a million can be compared.
-- `_conversation` covers all after the prompt, with what tools answered. It is NULL if nothing of that was kept.
CREATE OR REPLACE TEMP MACRO _text_digests() AS TABLE
SELECT episode_id, hash(trim(prompt, e' \t\r\n')) AS _prompt,
    regexp_matches(prompt, '[\[<](image|audio|video)[\]>]|_pad\|>|"type":"(input_)?(image|audio|video|file|document)') AS _has_attachment,
    if(_ground_truth(extras) IS NULL, NULL, hash(_ground_truth(extras))) AS _truth,
    if(
        response <> '' OR len(tools) > 0 OR list_max(contents[prompt_length + 1:]) <> '',
        hash(response, roles, contents, reasonings, tools, arguments, failures, stray_failures), NULL
    ) AS _conversation
FROM _stored('texts')
WHERE _has_task(prompt, prompt_length, roles, contents);

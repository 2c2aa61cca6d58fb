-- needs: _stored

CREATE OR REPLACE TEMP VIEW texts AS FROM _stored('texts');

COMMENT ON VIEW texts IS 'One row per LLM response.';
COMMENT ON COLUMN texts.episode_id IS 'The response''s row in episodes.';
COMMENT ON COLUMN texts.prompt IS 'The prompt. A list of messages is kept as JSON.';
COMMENT ON COLUMN texts.response IS 'The response. A list of messages is kept as JSON.';
COMMENT ON COLUMN texts.extras IS 'The row''s other fields, as a JSON object. NULL if it has none.';

-- needs: _stored _chat_json

-- Text as JSON, as ingest writes it. DuckDB would write the code of a control character in capitals.
CREATE OR REPLACE TEMP MACRO _as_json_text(content) AS
    if(
        regexp_matches(content, '[\x0b\x0e\x0f\x1a-\x1f]'),
        array_to_string([
            list_reduce(
                ['\u000B', '\u000E', '\u000F', '\u001A', '\u001B', '\u001C', '\u001D', '\u001E', '\u001F'],
                lambda text, code: replace(text, code, lower(code)), piece
            )
            FOR piece IN string_split(to_json(content)::VARCHAR, '\\')
        ], '\\'),
        to_json(content)::VARCHAR
    );

-- The response of a stored row of texts.
CREATE OR REPLACE TEMP MACRO _response_text(t) AS
    CASE
        WHEN t.response IS NOT NULL THEN t.response
        WHEN t.response_frame IS NOT NULL THEN array_to_string([
            CASE
                WHEN place % 2 = 1 THEN piece
                WHEN piece[1] = 'c' THEN t.contents[piece[2:]::INTEGER + 1]
                WHEN piece[1] = 'a' THEN t.arguments[piece[2:]::INTEGER + 1]
                ELSE _as_json_text(t.contents[piece::INTEGER + 1])
            END
            FOR piece, place IN string_split(t.response_frame, chr(1))
        ], '')
        WHEN len(t.roles) > t.prompt_length THEN _chat_json(t, t.prompt_length)
    END;

CREATE OR REPLACE TEMP VIEW texts AS
SELECT episode_id, prompt, _response_text(t) AS response, extras FROM _stored('texts') AS t;

COMMENT ON VIEW texts IS 'One row per LLM response. The view messages has conversations as plain text.';
COMMENT ON COLUMN texts.episode_id IS 'The response''s row in episodes.';
COMMENT ON COLUMN texts.prompt IS 'The prompt. A list of messages is kept as JSON.';
COMMENT ON COLUMN texts.response IS 'The response. A list of messages is kept as JSON.';
COMMENT ON COLUMN texts.extras IS 'The row''s other fields, as a JSON object. NULL if it has none.';

-- needs: _stored _trial_of iteration_window episodes

-- Closed blocks of code and the rows of tables may repeat for good reason.
CREATE OR REPLACE TEMP MACRO _prose(passage) AS
    CASE
        WHEN contains(passage, '```') OR contains(passage, '|') OR contains(passage, '\begin')
            THEN regexp_replace(passage, '(?s:```.*?```|\\begin\{.*?\\end\{)|(?m:^ *\|.*\| *$\n?)', '', 'g')
        ELSE passage
    END;

-- Where a text loops, a few characters from inside the loop recur, and what lies from one time to the next is a round.
-- Characters, unlike words, are there in every language.
CREATE OR REPLACE TEMP MACRO _probes(passage) AS [
    substring(passage, place, 20)
    FOR place IN list_append(range(1, length(passage), length(passage) // 12 + 1), greatest(1, length(passage) - 100))
];
CREATE OR REPLACE TEMP MACRO _rounds(passage) AS [
    probe || split_part(passage, probe, 3)
    FOR probe IN _probes(passage)
    IF len(string_split(passage, probe)) > 4
];

-- The shortest text of which this one is a repetition: "ha" for "hahaha".
CREATE OR REPLACE TEMP MACRO _shortest_round(round) AS left(round, strpos(round[2:] || round, round));

-- A short word, and above all a row of digits or signs, must go on for longer than a sentence to be a loop.
CREATE OR REPLACE TEMP MACRO _loop_bytes(passage, round) AS
    CASE
        WHEN NOT regexp_matches(round, '\pL') THEN 1000
        ELSE least(500, greatest(strlen(passage) // 5, if(strlen(round) < 8, 300, 120)))
    END;
CREATE OR REPLACE TEMP MACRO _is_loop(passage, round) AS
    contains(passage, repeat(round, greatest(4, ceil(_loop_bytes(passage, round) / strlen(round))::BIGINT)))
    AND (regexp_matches(round, '\pL') OR contains(right(passage, 2 * length(round)), round));

-- What the text repeats, if it loops.
CREATE OR REPLACE TEMP MACRO _repeated_text(passage) AS if(
    strlen(passage) >= 120,
    [round FOR round IN [_shortest_round(each) FOR each IN _rounds(passage)] IF _is_loop(passage, round)][1],
    NULL
);

-- What the policy wrote, a message at a time: to say "left" in each of many turns is no loop.
CREATE OR REPLACE TEMP MACRO _own_passages(response, contents, reasonings, are_generated) AS
    if(
        are_generated IS NULL, [response],
        list_concat(
            [passage FOR passage, place IN reasonings IF are_generated[place]],
            [passage FOR passage, place IN contents IF are_generated[place]]
        )
    );

-- One row for each response with text, of about `sample` in each trial and split. The same ones are taken each time.
CREATE OR REPLACE TEMP MACRO _response_loops(sample, tbl) AS TABLE
WITH _candidates AS (
    SELECT s.run, s.trial, e.split, e.iteration, e.group_id, e.episode_id, e.total_reward
    FROM query_table(tbl) AS e JOIN _trial_of AS s ON s.source_id = e.episode_id // 1000000000
),
_steps AS (SELECT run, trial, split, coalesce(ceil(count(*) / sample), 1)::UBIGINT AS _one_in FROM _candidates GROUP BY ALL),
_taken AS MATERIALIZED (
    SELECT c.*, _one_in
    FROM _candidates AS c
    JOIN _steps AS s ON s.run = c.run AND s.trial IS NOT DISTINCT FROM c.trial AND s.split IS NOT DISTINCT FROM c.split
    WHERE hash(episode_id) % _one_in = 0
),
_written AS (
    SELECT episode_id, _own_passages(response, contents, reasonings, are_generated) AS _passages
    FROM _stored('texts') SEMI JOIN _taken USING (episode_id)
),
-- A row for each passage. Inside a list, each would be copied for each of its probes.
_passages AS (SELECT episode_id, unnest(_passages) AS _passage, generate_subscripts(_passages, 1) AS _place FROM _written),
_proses AS (SELECT episode_id, _place, _prose(_passage) AS _prose FROM _passages WHERE _passage != ''),
_judged AS MATERIALIZED (
    SELECT episode_id, arg_min(left(_repeated_text(_prose), 200), _place) AS repeated FROM _proses GROUP BY episode_id
)
SELECT t.*, repeated FROM _taken AS t JOIN _judged USING (episode_id);

CREATE OR REPLACE TEMP MACRO looping_responses(sample := NULL, tbl := 'episodes') AS TABLE
SELECT run, trial, split, iteration, episode_id, total_reward, repeated FROM _response_loops(sample, tbl)
WHERE repeated IS NOT NULL
ORDER BY run, trial, iteration, episode_id;

CREATE OR REPLACE TEMP MACRO looping_share(size := 1, sample := NULL, tbl := 'episodes') AS TABLE
SELECT run, trial, split, iteration_window(iteration, size) AS iteration, count(*) AS responses,
    count(repeated) AS looping, count(repeated) / count(*) AS share, min(episode_id) FILTER (repeated IS NOT NULL) AS episode_id
FROM _response_loops(sample, tbl)
GROUP BY ALL
ORDER BY ALL;

COMMENT ON MACRO TABLE looping_responses IS 'One row per response in which the policy loops: run, trial, split, iteration, episode_id, total_reward and the repeated text, cut at 200 characters. A loop is one text, word for word, at least four times in a row within a message, over a fifth of it or 500 bytes, and at least 120 bytes (300 for a short word). Closed code blocks and tables are left out, and digits or signs alone count only if the message ends in 1,000 bytes of them. With sample, about that many responses of each trial and split are read, the same ones each time.';
COMMENT ON MACRO TABLE looping_share IS 'One row per run, trial, split and window of size iterations: the responses with text, how many of them are looping, as looping_responses defines it, their share, and the episode_id of one. sample is as in looping_responses.';

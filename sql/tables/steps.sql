-- needs: _stored

CREATE OR REPLACE TEMP VIEW steps AS FROM _stored('steps');

COMMENT ON VIEW steps IS 'One row per environment transition. transitions(run) has the other columns.';
COMMENT ON COLUMN steps.run IS 'The run.';
COMMENT ON COLUMN steps.episode_id IS 'The episode.';
COMMENT ON COLUMN steps.step IS 'The source''s own step number, or else the position in the episode, from 0.';
COMMENT ON COLUMN steps.reward IS 'The reward. NULL if the source has none.';
COMMENT ON COLUMN steps.terminated IS 'The step reached a terminal state. NULL if the source cannot tell.';
COMMENT ON COLUMN steps.truncated IS 'The episode was cut off at this step. NULL if the source cannot tell.';

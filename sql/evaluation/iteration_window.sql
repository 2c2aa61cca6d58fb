CREATE OR REPLACE TEMP MACRO iteration_window(iteration, size) AS
    CASE WHEN iteration < 1 THEN iteration ELSE (iteration - 1) // size * size + 1 END;

COMMENT ON MACRO iteration_window IS 'The first iteration of the window that an iteration is in: 1, size + 1, and so on. Iteration 0 stays by itself.';

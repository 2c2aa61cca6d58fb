-- needs: _stored

CREATE OR REPLACE TEMP VIEW spans AS
SELECT run, source, host, pid, rank, name, start_ns, end_ns, tid, kind
FROM _stored('spans')
WHERE kind <> 'autograd';

COMMENT ON VIEW spans IS 'One row per host-side range of a trace. Device copies of ranges are never here.';
COMMENT ON COLUMN spans.run IS 'The run.';
COMMENT ON COLUMN spans.source IS 'The trace that it came from.';
COMMENT ON COLUMN spans.host IS 'The host. NULL if the trace does not say.';
COMMENT ON COLUMN spans.pid IS 'The process. NULL if the trace does not say.';
COMMENT ON COLUMN spans.rank IS 'The rank. NULL if the trace does not say. Ranks can repeat between worker groups.';
COMMENT ON COLUMN spans.name IS 'The name of the range.';
COMMENT ON COLUMN spans.start_ns IS 'Its start, in nanoseconds on the epoch clock where the file allows.';
COMMENT ON COLUMN spans.end_ns IS 'Its end, on the same clock.';
COMMENT ON COLUMN spans.tid IS 'The thread. NULL if the trace does not say.';
COMMENT ON COLUMN spans.kind IS 'range, or function for an Ascend framework event that may be a record_function range.';

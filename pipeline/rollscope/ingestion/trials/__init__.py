"""The third stage: cut logged values into series, and work out which sources make up each trial."""

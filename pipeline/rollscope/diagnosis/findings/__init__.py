"""A file for each finding: what it needs, a pure function, and its words."""

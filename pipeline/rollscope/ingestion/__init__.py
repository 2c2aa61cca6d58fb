"""From paths to commits, in three stages: `plan`, `episodes` and `execute`."""

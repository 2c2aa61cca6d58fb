"""From paths to commits, in four stages: `plan`, `episodes`, `execute` and `trials`."""

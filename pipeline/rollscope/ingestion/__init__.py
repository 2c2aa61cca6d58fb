"""From sources to commits: plan, validate, roll up, write."""

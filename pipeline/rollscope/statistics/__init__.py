"""Pure functions for what SQL cannot do well: t quantiles, tests and the bootstrap."""

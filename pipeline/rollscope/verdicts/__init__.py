"""Gates and statistics over the metrics: compare, check, aggregate and nightly."""

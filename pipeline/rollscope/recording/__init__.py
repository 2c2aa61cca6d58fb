"""Recording episodes straight into a store."""

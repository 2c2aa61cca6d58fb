"""The reader of tables of per-iteration figures, in CSV and JSON Lines."""

"""Readers of trainer logs, which fill `trainer_metrics`."""

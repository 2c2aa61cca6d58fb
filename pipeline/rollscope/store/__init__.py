"""Immutable Parquet files under one manifest."""

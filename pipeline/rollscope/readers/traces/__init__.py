"""Readers of profiler traces."""

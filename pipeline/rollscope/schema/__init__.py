"""The stored tables and their column types."""

"""Writes selections of a store in other formats."""

"""Selections of a store, written in other formats."""

"""The second stage: check rows, find where episodes begin, and roll their steps up."""

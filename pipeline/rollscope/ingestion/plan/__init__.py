"""The first stage: find the sources, compare them with the store, and decide which to read and how."""

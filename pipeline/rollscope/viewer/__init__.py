"""The viewer: a local, read-only server that answers the page's questions from a store as it grows."""

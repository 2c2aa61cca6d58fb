"""The MSTX config: what the names in a trace mean."""

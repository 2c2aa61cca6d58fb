"""Sessions, selections and results: what every query of a store is made of."""

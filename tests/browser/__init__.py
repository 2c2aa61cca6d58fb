"""A package, so that its fixtures close their browsers before other tests run."""

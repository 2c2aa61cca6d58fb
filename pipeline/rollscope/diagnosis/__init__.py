"""What went wrong in a run, and since when."""

"""The last stage: run the jobs, give their rows ids and labels, write files, and commit them."""

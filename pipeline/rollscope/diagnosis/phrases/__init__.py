"""What the policy learned to say. Phrases are found in a sample, and then counted in all responses."""

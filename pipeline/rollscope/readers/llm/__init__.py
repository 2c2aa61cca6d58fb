"""Readers of LLM rollout dumps. A file is a source, and each response is an episode."""

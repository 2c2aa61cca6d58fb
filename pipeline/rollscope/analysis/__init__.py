"""The former home of query/, metrics/ and verdicts/. It keeps the old import paths working."""

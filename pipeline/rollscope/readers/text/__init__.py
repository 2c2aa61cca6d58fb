"""The one way in for text: bytes, CSV and JSON Lines."""

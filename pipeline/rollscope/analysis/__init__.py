"""Queries over a store. Everything here returns tables; nothing prints or draws."""

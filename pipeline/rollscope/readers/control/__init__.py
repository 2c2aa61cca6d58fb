"""Readers of control and robotics datasets."""

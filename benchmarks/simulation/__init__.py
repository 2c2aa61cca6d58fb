"""Synthetic runs, healthy or with one known fault, on which the rates of `rollscope diagnose` are measured."""

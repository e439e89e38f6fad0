"""Metrics: pure functions on arrays."""

DB_CAP = 100.0
"""What a perfect prediction scores on any decibel metric, since JSON has no infinity."""

"""Turning sources into stored rows, and handing those rows to users."""

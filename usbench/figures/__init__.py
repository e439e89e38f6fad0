"""The comparison figure of a paper."""

"""Patterns of labels, and the ceilings that they set."""

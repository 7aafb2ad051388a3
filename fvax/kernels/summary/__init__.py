"""Reduce the rows to moments, once, so that nothing later depends on their number."""

"""The notebook explorer for fvax results."""

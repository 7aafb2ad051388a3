"""The one ridge: a penalty for each group and target, chosen on inner folds.

One search runs on either of two solvers: `on_rows` for dense columns, and `on_levels` for a design
with labels that are kept as codes.
"""

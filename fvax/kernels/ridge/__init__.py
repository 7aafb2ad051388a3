"""The one ridge: a penalty for each group and target, chosen on inner folds.

Its solvers take rows: real ones, or as few as have the same products.
"""

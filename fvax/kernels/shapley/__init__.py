"""The game among feature groups: its coalitions, and exact and sampled Shapley values."""

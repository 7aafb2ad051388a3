"""Speed ratios and simulations. Run one with `python -m tests.benchmarks.<name>`."""

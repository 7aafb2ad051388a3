"""Look at the rows for what no fit would report: outliers, and numbers that act as labels."""

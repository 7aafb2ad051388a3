"""Results as pandas tables, arrays and plots. This layer holds no numerics."""

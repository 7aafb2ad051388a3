"""Results as Datasets: their table of variables, and all that assembles or reads one."""

"""Ridge regression, its penalties, and held-out R²."""

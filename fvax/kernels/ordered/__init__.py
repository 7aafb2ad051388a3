"""What each group adds to a held-out score, in a given order."""

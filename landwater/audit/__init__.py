"""Check a stored run of any kind: its files alone, or against the model that made it."""

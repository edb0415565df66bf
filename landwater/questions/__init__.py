"""Point to message and candidate answers. Knows no model."""

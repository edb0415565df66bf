"""Point to land, lake, coast or height."""

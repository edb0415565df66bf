"""Worlds, grids, regions and the points asked on them."""

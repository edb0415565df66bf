"""Upkeep of the repository. Not part of the package."""

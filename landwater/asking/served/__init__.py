"""Asking a model behind an API."""

"""Turns a model's name or path into GGUF files, checked by sha256."""

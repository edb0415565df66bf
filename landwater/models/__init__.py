"""Name or path to verified GGUF files. Knows no geography."""

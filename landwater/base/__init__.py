"""Files, hashes and validated settings, which every layer uses."""

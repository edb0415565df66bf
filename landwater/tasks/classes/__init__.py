"""Questions whose answer is one of several classes."""

"""Land or water."""

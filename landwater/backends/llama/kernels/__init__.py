"""The kernels of the portable arithmetic. kernels.h says which file does what."""

"""Our own kernels: the bits of llama.cpp's, sooner. kernels.h says how."""

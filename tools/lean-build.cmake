# Read at the start of llama.cpp's project. llama-cpp-python forces on llama.cpp's library for
# command-line tools, which it never loads and which is much of the compile time.
set(LLAMA_BUILD_COMMON OFF)
